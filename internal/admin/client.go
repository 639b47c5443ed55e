package admin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"toolpin/internal/codec"
	"toolpin/internal/safefile"
)

// clientFile, in the state folder, holds the [Client] of the process that runs on it.
const clientFile = "admin.json"

// ErrNotRunning says that no toolpin answers.
var ErrNotRunning = errors.New("toolpin is not running")

// Client says how to reach an [API].
type Client struct {
	URL   string `json:"url"`
	Token string `json:"token"`
}

// Discover returns the client of the toolpin that runs on a state folder.
func Discover(state string) (*Client, error) {
	text, err := os.ReadFile(filepath.Join(state, clientFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w on the state folder %s; start it, or name another with --state or --admin", ErrNotRunning, state)
	}
	c := new(Client)
	if err == nil {
		err = codec.Unmarshal(text, c)
	}
	return c, err
}

// Publish lets [Discover] find the client, until withdraw is called.
func (c *Client) Publish(state string) (withdraw func() error, err error) {
	path := filepath.Join(state, clientFile)
	return func() error { return os.Remove(path) }, safefile.Write(path, safefile.Replace, safefile.Bytes(codec.MustMarshal(c)))
}

// Call runs the use case in the toolpin that c reaches. A refusal is an [*Error].
func (o Op[In, Out]) Call(ctx context.Context, c *Client, in In) (out Out, err error) {
	body, err := c.post(ctx, o.name, in)
	if err != nil {
		return out, err
	}
	defer body.Close()
	return out, codec.Read(body, &out)
}

// post returns the body of a use case that succeeded.
func (c *Client) post(ctx context.Context, name string, in any) (io.ReadCloser, error) {
	body, err := codec.Marshal(in)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimRight(c.URL, "/")+"/v1/"+name, bytes.NewReader(body))
	if err != nil {
		return nil, invalid(err)
	}
	request.Header.Set("Authorization", "Bearer "+c.Token)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return nil, fmt.Errorf("%w at %s", ErrNotRunning, c.URL)
	}
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	refusal := &Error{Status: response.StatusCode}
	if codec.Read(response.Body, refusal) != nil || refusal.Message == "" {
		refusal.Message = fmt.Sprintf("%s answered %s; is that toolpin's admin address?", c.URL, response.Status)
	}
	return nil, refusal
}

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"toolpin/internal/printable"
)

const environmentHelp = "\nIt connects to $PRACTICE_URL, or else " + gatewayURL + ", and sends $PRACTICE_KEY as its bearer token."

func listCommand() *cobra.Command {
	return clientCommand("list", "Print each tool's name and description", 0, list)
}

func callCommand() *cobra.Command {
	return clientCommand("call TOOL JSON", "Call a tool, and print its answer", 2, call)
}

func clientCommand(use, short string, arguments int, run func(context.Context, *mcp.ClientSession, []string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Long: short + "." + environmentHelp, Args: cobra.ExactArgs(arguments),
		RunE: func(cmd *cobra.Command, args []string) error {
			session, err := connect(cmd.Context())
			if err != nil {
				return err
			}
			defer session.Close()
			return run(cmd.Context(), session, args)
		},
	}
}

func connect(ctx context.Context) (*mcp.ClientSession, error) {
	transport := &mcp.StreamableClientTransport{
		Endpoint:   cmp.Or(os.Getenv("PRACTICE_URL"), gatewayURL),
		HTTPClient: &http.Client{Transport: bearer(os.Getenv("PRACTICE_KEY"))},
	}
	return mcp.NewClient(&mcp.Implementation{Name: "practice", Version: "1"}, nil).Connect(ctx, transport, nil)
}

// A bearer sends its token with each request, unless it is empty.
type bearer string

func (token bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	if token != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+string(token))
	}
	return http.DefaultTransport.RoundTrip(request)
}

func list(ctx context.Context, session *mcp.ClientSession, _ []string) error {
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return err
		}
		say("%-16s %s", tool.Name, tool.Description)
	}
	return nil
}

func call(ctx context.Context, session *mcp.ClientSession, args []string) error {
	var arguments json.RawMessage
	if err := json.Unmarshal([]byte(args[1]), &arguments); err != nil {
		return fmt.Errorf("the arguments are not JSON: %w", err)
	}
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: args[0], Arguments: arguments})
	if err != nil {
		return err
	}
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			say("%s", text.Text)
		}
	}
	if denial, ok := result.Meta["toolpin/denial"].(map[string]any); ok {
		say("decision: %v", denial["decisionId"])
	}
	return nil
}

// say prints a line in which a server's text cannot control the terminal.
func say(format string, values ...any) {
	fmt.Println(printable.Text(fmt.Sprintf(format, values...)))
}

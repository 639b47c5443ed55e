package config

import (
	"fmt"
	"os"
	"strings"
)

// ReadSecret returns what a file holds, or without one an environment variable. No error repeats it.
func ReadSecret(file Path, variable string) (string, error) {
	// The variable goes unnamed, in case its name is the secret itself, put there by mistake.
	text, source := os.Getenv(variable), "its environment variable"
	if file != "" {
		content, err := os.ReadFile(string(file))
		if err != nil {
			return "", err
		}
		text, source = string(content), string(file)
	}
	if text = strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF")); text == "" {
		return "", fmt.Errorf("%s is empty", source)
	}
	return text, nil
}

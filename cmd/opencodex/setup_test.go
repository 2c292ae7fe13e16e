package main

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestEveryCommandsHelpHasAnExample(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if !cmd.Hidden && !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s --help has no example of it", cmd.CommandPath())
		}
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(rootCommand())
}

func TestBestModelSuitsACodingAgent(t *testing.T) {
	for list, want := range map[string]string{
		"text-embedding-3-large gpt-4o gpt-5-codex gpt-5.1-codex-mini gpt-5.1-codex whisper-1":            "gpt-5.1-codex",
		"claude-haiku-4-5 claude-3-7-sonnet-20250219 claude-sonnet-4-20250514 claude-sonnet-4-5-20250929": "claude-sonnet-4-5-20250929",
		"gemini-2.5-flash gemini-2.5-pro gemini-3-pro-image gemma-3-27b-it":                               "gemini-2.5-pro",
		"nomic-embed-text:latest llama3.2:3b qwen3-coder:30b":                                             "qwen3-coder:30b",
		"deepseek-chat deepseek-reasoner":                                                                 "deepseek-chat",
		"tiny":                                                                                            "tiny",
		"nomic-embed-text":                                                                                "",
	} {
		if got := bestModel(strings.Fields(list)); got != want {
			t.Errorf("bestModel(%s) = %q, want %q", list, got, want)
		}
	}
}

func TestOllamaHostInEachOfItsForms(t *testing.T) {
	for host, want := range map[string]string{
		"":                     "http://localhost:11434/v1",
		"0.0.0.0":              "http://localhost:11434/v1",
		":8080":                "http://localhost:8080/v1",
		"[::1]":                "http://[::1]:11434/v1",
		"desk:1":               "http://desk:1/v1",
		"https://llm.example/": "https://llm.example/v1",
	} {
		if got := ollamaURL(func(string) string { return host }); got != want {
			t.Errorf("OLLAMA_HOST=%q gives %s, want %s", host, got, want)
		}
	}
}

// Package rules reads Codex's .rules files and judges commands by them. It does no I/O.
//
// Rules stop mistakes, not a determined caller: a command whose name is
// computed, or that sits in a file, is not seen. So a rule's allow never lifts
// anything but a model's review, and the sandbox is the boundary.
package rules

import (
	"path/filepath"
	"slices"
	"strings"
)

// A Decision is what a rule says. A stricter one is greater, and the zero one is no decision.
type Decision uint8

// The decisions.
const (
	None Decision = iota
	Allow
	Prompt
	Forbidden
)

var decisionNames = [...]string{"", "allow", "prompt", "forbidden"}

func (d Decision) String() string { return decisionNames[d] }

// MarshalText writes the decision's name.
func (d Decision) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

type rule struct {
	rest          [][]string // the alternatives for each token after the program
	decision      Decision
	justification string
}

// A Set is the rules of any number of files. The zero Set has none.
type Set struct {
	byProgram map[string][]*rule
	hosts     map[string][]string // the only paths that may borrow a program's rules
}

// A Match is a rule that fits a command, in the form that Codex prints.
type Match struct {
	Prefix          []string `json:"matchedPrefix"`
	Decision        Decision `json:"decision"`
	ResolvedProgram string   `json:"resolvedProgram,omitzero"`
	Justification   string   `json:"justification,omitzero"`
}

// Check returns the rules that fit argv as it is written, in the order of their files.
func (s *Set) Check(argv []string) []Match {
	if len(argv) == 0 {
		return nil
	}
	return s.matches(argv[0], argv[1:], "")
}

// Resolve is Check, but if no rule fits it tries the base name of the program, taken as a path from dir.
func (s *Set) Resolve(argv []string, dir string) []Match {
	if exact := s.Check(argv); exact != nil || len(argv) == 0 {
		return exact
	}
	path := argv[0]
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	path = filepath.Clean(path)
	name := filepath.Base(path)
	if listed, limited := s.hosts[name]; limited && !slices.Contains(listed, path) {
		return nil
	}
	return s.matches(name, argv[1:], path)
}

func (s *Set) matches(program string, args []string, resolved string) (found []Match) {
	for _, r := range s.byProgram[program] {
		if len(args) >= len(r.rest) && slices.EqualFunc(r.rest, args[:len(r.rest)], slices.Contains) {
			found = append(found, Match{append([]string{program}, args[:len(r.rest)]...), r.decision, resolved, r.justification})
		}
	}
	return found
}

// Strictest returns the match that decides, or the zero Match.
func Strictest(matches []Match) (strictest Match) {
	for _, m := range matches {
		if m.Decision > strictest.Decision {
			strictest = m
		}
	}
	return strictest
}

// Reason says why a match refuses: in its author's words, or by what it matched.
func (m Match) Reason() string {
	if m.Justification != "" {
		return m.Justification
	}
	return "It starts with: " + strings.Join(m.Prefix, " ")
}

package localexec

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"opencodex/execpolicy/rules"
)

// maxTyped is the longest script that the rules judge. More gets through only where there are none.
const maxTyped = 128 << 10

// typed is the end of a shell's input that is not yet a whole command. The rules
// see it again with each write, so a command that comes in pieces is judged as one.
type typed string

// then returns what is unfinished once more has been written.
func (t typed) then(more string) typed {
	text := string(t) + more
	if len(text) > maxTyped {
		return ""
	}
	lines := text[:strings.LastIndexByte(text, '\n')+1]
	if strings.HasSuffix(lines, "\\\n") || syntax.IsIncomplete(parseError(lines)) {
		return typed(text)
	}
	return typed(text[len(lines):])
}

func parseError(script string) error {
	if len(script) > maxTyped {
		return nil
	}
	_, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	return err
}

// judgeScript also judges line by line what does not parse: an interactive shell
// goes on after a syntax error, and any shell runs a here-document that is never closed.
func judgeScript(set *rules.Set, script, dir string) rules.Match {
	match := set.Script(script, dir)
	if parseError(script) != nil {
		for line := range strings.Lines(script) {
			if m := set.Script(line, dir); m.Decision > max(match.Decision, rules.Allow) {
				match = m
			}
		}
	}
	return match
}

package cursor

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"opencodex/internal/jsonx"
)

func TestAnyHistoryIsFittedWithItsLatestStep(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 30 {
		text := func(most int) string { return strings.Repeat("é\"", random.IntN(most)) }
		var history []entry
		for range 1 + random.IntN(6) {
			history = append(history, entry{role: "user", text: jsonx.Quote(fmt.Sprint(len(history), text(2000))), opensTurn: true})
			for range random.IntN(120) {
				history = append(history, entry{role: "assistant", text: jsonx.Quote("step" + text(2000))})
			}
		}
		lead, unseen := history[turnStart(history)], 1+random.IntN(8)
		for i := range unseen {
			args := text(30_000)
			r := &result{id: fmt.Sprint("id", i), args: args, quotedArgs: jsonx.Quote(args), output: jsonx.Quote("OUT" + text(60_000))}
			history = append(history, entry{role: "assistant", text: r.text(), result: r, trailing: true})
		}
		got, err := fitted(nil, history)
		if left := (room{maxRoots, maxRootBytes}); err != nil || !left.take(got...) || !got[0].opensTurn || got[turnStart(got)].text != lead.text {
			t.Fatalf("%d of %d entries, %v", len(got), len(history), err)
		}
		for i, e := range got[len(got)-unseen:] {
			if text := e.text.String(); !strings.Contains(text, fmt.Sprint("id", i)) || !strings.Contains(text, "OUT") || !utf8.ValidString(text) {
				t.Fatalf("result %d is lost or broken: %.80s", i, e.text)
			}
		}
	}
}

func TestTheFilterGivesOneAnswerHoweverItIsCut(t *testing.T) {
	for answer, want := range map[string]string{
		`a[0] [TOOL_CALL]f[ARGS]{"k":"}"} b`: `a[0]  b [{f {"k":"}"}}] false`,
		`[TOOL_CALL]f[ARGS]{"k":`:            `[TOOL_CALL]f[ARGS]{"k": [] false`,
		"\n[Tool Error] x":                   "\n[Tool Error] x [] true",
		"[Tool":                              "[Tool [] false",
	} {
		for size := 1; size <= len(answer); size++ {
			f, shown, echoed := answerFilter{watchEcho: true}, "", false
			for i := 0; i < len(answer); i += size {
				out, echo := f.feed(answer[i:min(i+size, len(answer))])
				shown, echoed = shown+out, echoed || echo
			}
			rest, calls := f.end()
			if got := fmt.Sprintf("%s %v %v", shown+rest, calls, echoed); got != want {
				t.Fatalf("in pieces of %d: %q, want %q", size, got, want)
			}
		}
	}
}

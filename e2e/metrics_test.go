package e2e

import "testing"

func TestMetricsCountExecDecisionsAndNameTheVersion(t *testing.T) {
	table(t, map[string]string{"on": "on", "off": "off"}, func(t *testing.T, mode string) {
		dir := t.TempDir()
		c := startCursor(t, execMode(mode), func(r *run) {
			r.Exec("lsArgs", object{"path": dir})
			r.Exec("lsArgs", object{"path": dir})
			r.End("Done.")
		})
		expect(t, c.ask(object{"input": "List the folder."}), "said = Done.")
		decision := map[string]string{"on": "ran", "off": "refused"}[mode]
		wantText(t, "the metrics", c.call("GET", "/api/metrics", ""),
			`opencodex_exec_decisions_total{decision="`+decision+`",exec="lsArgs",provider="cursor"} 2`+"\n", `,version="`+testVersion+`"} 1`)
	})
}

package review

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"opencodex/internal/git"
)

// plainDiff stands in for an external diff program, since git takes a blank one for a program
// too. Git passes it the path, the old file as $2, the new as $5, and a new path as $8.
const plainDiff = `f() { test $# = 1 || diff -u -L "a/$1" -L "b/${8:-$1}" -- "$2" "$5"; test $? -le 1; }; f`

// gitEnvironment hardens the git commands that the model writes. To the runner's
// own settings it adds what the runner's callers switch off with flags.
func gitEnvironment(ctx context.Context, repo *git.Repo) ([]string, error) {
	settings := [][2]string{
		{"diff.submodule", "short"}, {"status.submoduleSummary", "false"}, // a submodule has drivers of its own
		{"format.pretty", "medium"}, // a format can ask for the signature program
		{"color.ui", "false"}, {"color.diff", "false"},
	}
	list := []string{"--null", "--name-only", "--get-regexp", `^(diff\.external|diff\..*\.command|submodule\..*\.ignore)$`}
	keys, err := repo.Fields(ctx, slices.Concat([]string{"config"}, list)...)
	if err != nil && !git.SaidNo(err) {
		return nil, err
	}
	for _, source := range []string{"--file=.gitmodules", "--blob=:.gitmodules", "--blob=HEAD:.gitmodules"} {
		more, _ := repo.Fields(ctx, slices.Concat([]string{"config", source}, list)...) // most repositories have none
		keys = append(keys, more...)
	}
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		value := plainDiff
		if strings.HasPrefix(key, "submodule.") {
			value = "dirty"
		}
		settings = append(settings, [2]string{key, value})
	}

	const count = "GIT_CONFIG_COUNT="
	env, n := slices.DeleteFunc(repo.Hardening(), func(entry string) bool { return strings.HasPrefix(entry, count) }), 0
	for _, entry := range env {
		if strings.HasPrefix(entry, "GIT_CONFIG_KEY_") {
			n++
		}
	}
	for i, s := range settings {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", n+i, s[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", n+i, s[1]))
	}
	return append(env, fmt.Sprint(count, n+len(settings))), nil
}

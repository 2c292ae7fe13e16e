package config

import (
	"cmp"
	"errors"
	"path/filepath"
	"strings"
)

// HomeVariable is the environment variable that moves the state folder.
const HomeVariable = "OPENCODEX_HOME"

const homeName = ".opencodex"

// UserHome returns the user's own folder, or "" if the environment does not name it.
func UserHome(getenv func(string) string) string {
	return cmp.Or(getenv("HOME"), getenv("USERPROFILE"))
}

// DefaultHome is the state folder where HomeVariable is not set.
func DefaultHome(getenv func(string) string) string { return filepath.Join(UserHome(getenv), homeName) }

// Home returns the absolute path of the state folder: $OPENCODEX_HOME, or
// .opencodex in the user's home. It does not create it.
func Home(getenv func(string) string) (string, error) {
	dir := cmp.Or(strings.TrimSpace(getenv(HomeVariable)), "~/"+homeName)
	if dir == "~" || strings.HasPrefix(filepath.ToSlash(dir), "~/") {
		user := UserHome(getenv)
		if user == "" {
			return "", errors.New("cannot find your home folder; set OPENCODEX_HOME to the full path of a folder for opencodex's files")
		}
		dir = filepath.Join(user, dir[1:])
	}
	return filepath.Abs(dir)
}

package service

import (
	"fmt"
	"html"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
)

const label = "local.opencodex"

func (s *Service) useLaunchd(user string) {
	domain := "gui/" + strconv.Itoa(os.Getuid())
	s.Path, s.Log = filepath.Join(user, "Library", "LaunchAgents", label+".plist"), filepath.Join(s.Home, "service.log")
	s.render = func(program string) (string, error) { return s.plist(program), nil }
	s.load = [][]string{{"launchctl", "bootstrap", domain, s.Path}}
	s.remove = [][]string{{"launchctl", "bootout", domain + "/" + label}}
	s.unload = s.remove
	s.probe, s.runningSign = []string{"launchctl", "print", domain + "/" + label}, regexp.MustCompile(`state = running`)
}

// plist restarts the proxy only after a failure, so that `opencodex stop` holds.
func (s *Service) plist(program string) string {
	text := html.EscapeString
	return fmt.Sprintf(`<?xml version="1.0" encoding="UTF-8"?>
<!-- %s -->
<plist version="1.0">
<dict>
  <key>Label</key><string>%s</string>
  <key>ProgramArguments</key><array><string>%s</string><string>start</string></array>
  <key>EnvironmentVariables</key>
  <dict>
    <key>OPENCODEX_HOME</key><string>%s</string>
    <key>CODEX_HOME</key><string>%s</string>
  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>StandardOutPath</key><string>%[6]s</string>
  <key>StandardErrorPath</key><string>%[6]s</string>
</dict>
</plist>
`, marker, label, text(program), text(s.Home), text(s.codexHome), text(s.Log))
}

package core

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// A Setting is one of a node's effective settings.
type Setting struct {
	// Name is the field of Config, such as "Limits.Replay". Variable is empty if none sets it.
	Name     string `json:"name"`
	Variable string `json:"variable"`
	// Value is written as one would type it in the variable. Of a Secret it says only whether it is set.
	Value  string        `json:"value"`
	Secret bool          `json:"secret"`
	Source SettingSource `json:"source"`
	// File is the path for FromKeyFile.
	File string `json:"file"`
}

// A SettingSource says where a setting came from.
type SettingSource string

// The sources. Only Labels, which are merged, can come from both.
const (
	FromProgram  SettingSource = "program"
	FromVariable SettingSource = "variable"
	FromBoth     SettingSource = "program and variable"
	FromDefault  SettingSource = "default"
	FromKeyFile  SettingSource = "key file"
)

// describeSettings tells from what the program gave, and what came of it, where each value is from.
func describeSettings(given, settled Config, keySource string) []Setting {
	var list []Setting
	programs := given.settings()
	for i, s := range settled.settings() {
		if s.show == nil {
			continue
		}
		described := Setting{Name: s.field, Variable: variablePrefix + s.variable, Source: FromDefault}
		described.Value, _ = s.show()
		_, inProgram := programs[i].show()
		switch inVariable := strings.TrimSpace(os.Getenv(described.Variable)) != ""; {
		case inProgram && inVariable && s.field == "Labels":
			described.Source = FromBoth
		case inProgram:
			described.Source = FromProgram
		case inVariable:
			described.Source = FromVariable
		}
		list = append(list, described)
	}
	return append(list, describeSecrets(settled, keySource)...)
}

func describeSecrets(c Config, keySource string) []Setting {
	secret := func(name string, set bool) Setting {
		if set {
			return Setting{Name: name, Value: "set", Secret: true, Source: FromProgram}
		}
		return Setting{Name: name, Value: "not set", Secret: true, Source: FromDefault}
	}
	key := secret("Key", keySource != "")
	switch key.Variable = keyVariable; {
	case keySource == keyVariable:
		key.Source = FromVariable
	case keySource != "" && c.Key == nil:
		key.Source, key.File = FromKeyFile, keySource
	}
	return []Setting{key, secret("TLS", c.TLS != nil), secret("AdminToken", c.AdminToken != "")}
}

func plainly[T any](value T) string { return fmt.Sprint(value) }

// showSize never rounds: it uses the largest unit that divides the size.
func showSize(size int) string {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for size >= 1024 && size%1024 == 0 && len(units) > 1 {
		size, units = size/1024, units[1:]
	}
	return fmt.Sprint(size, units[0])
}

func (c *Config) showLanes() (string, bool) {
	if len(c.Lanes) == 0 {
		return "shm,tcp", false
	}
	return strings.Join(c.Lanes, ","), true
}

func (c *Config) showLabels() (string, bool) {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(c.Labels)) {
		pairs = append(pairs, name+"="+c.Labels[name])
	}
	return strings.Join(pairs, ","), len(pairs) > 0
}

package install

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/goccy/go-yaml"
)

func TestFirstConfig(t *testing.T) {
	type tree = map[string]any
	path := filepath.Join(t.TempDir(), "weir.yaml")
	accept := func(string) error { return nil }
	read := func() (got tree) {
		data, err := os.ReadFile(path)
		if err := errors.Join(err, yaml.Unmarshal(data, &got)); err != nil {
			t.Fatal(err)
		}
		return got
	}
	given := FirstConfig{Gateway: "007", URL: "ssl://b:8883\"\nhttp: :80", Group: "a: b", Keys: []string{"k1", " k2"}}
	want := tree{
		"gateway": "007", "rules": "rules", "state": OpenWrtState,
		"brokers": tree{"default": tree{"url": given.URL}},
		"bundles": tree{"group": "a: b", "keys": []any{"k1", "k2"}},
	}

	refusal := errors.New("refused")
	if _, err := given.write(path, OpenWrtState, func(string) error { return refusal }); !errors.Is(err, refusal) {
		t.Error(err)
	}
	if left, _ := os.ReadDir(filepath.Dir(path)); len(left) > 0 {
		t.Error("a refused config left", left)
	}
	if wrote, err := given.write(path, OpenWrtState, accept); !wrote || err != nil || !reflect.DeepEqual(read(), want) {
		t.Error(wrote, err, read())
	}
	if wrote, err := (FirstConfig{}).write(path, usualState, accept); wrote || err != nil || !reflect.DeepEqual(read(), want) {
		t.Error("a second install:", wrote, err, read())
	}
}

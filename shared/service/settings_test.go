package service

import (
	"errors"
	"strings"
	"testing"
	"time"
)

type Embedded struct {
	Secret string `envconfig:"T_SECRET" desc:"a password"`
}

func (e Embedded) Validate() error {
	if e.Secret == "bad" {
		return errors.New("T_SECRET is no good")
	}
	return nil
}

type settings struct {
	Embedded
	Name    string          `envconfig:"T_NAME" default:"orders" max:"8" desc:"a name"`
	Workers int             `envconfig:"T_WORKERS" default:"8" min:"1" desc:"how many"`
	Keys    []string        `envconfig:"T_KEYS"`
	Delays  []time.Duration `envconfig:"T_DELAYS" default:"1s,1m" min:"1ms" desc:"how long"`
}

func TestABadSettingIsAUsageErrorThatNamesIt(t *testing.T) {
	for _, test := range [][3]string{
		{"T_NAME", "", "empty"}, {"T_NAME", "far too long", "at most 8 bytes"},
		{"T_WORKERS", "0", "at least 1"}, {"T_WORKERS", "many", "not a valid int"},
		{"T_DELAYS", "1s,5", "with its unit"}, {"T_DELAYS", "1s,-1s", "at least 1ms"},
		{"T_SECRET", "bad", "no good"},
	} {
		t.Run(test[0]+"="+test[1], func(t *testing.T) {
			t.Setenv(test[0], test[1])
			err := Load(new(settings))
			if !errors.As(err, new(UsageError)) || !strings.Contains(err.Error(), test[0]) || !strings.Contains(err.Error(), test[2]) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestAnEmptyListMeansNone(t *testing.T) {
	t.Setenv("T_DELAYS", "")
	var got settings
	if err := Load(&got); err != nil || len(got.Delays) != 0 || got.Workers != 8 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestSpacesInAListAreNoPartOfItsElements(t *testing.T) {
	t.Setenv("T_KEYS", "a, b ")
	var got settings
	if err := Load(&got); err != nil || strings.Join(got.Keys, "|") != "a|b" {
		t.Errorf("got %q, %v", got.Keys, err)
	}
}

func TestHelpListsDefaultsAndNoValues(t *testing.T) {
	t.Setenv("T_SECRET", "hunter2")
	var out strings.Builder
	if err := printHelp(&out, "demo", Help{About: "Does things."}, new(settings), new(common)); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"Usage: demo\n", "T_SECRET", "how long (default 1s,1m)", "GRACE_PERIOD"} {
		if !strings.Contains(out.String(), want) || strings.Contains(out.String(), "hunter2") {
			t.Errorf("want %q and no password in:\n%s", want, out.String())
		}
	}
}

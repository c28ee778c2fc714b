package service

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/kelseyhightower/envconfig"
)

// Load fills a struct from the environment by its envconfig tags, and returns a UsageError that
// names the variable for a bad value. The tags min and max bound a number, a duration, a string's
// length or each element of a list. The struct, and each that it embeds, may have a Validate method.
func Load[Settings any](settings *Settings) error {
	err := envconfig.Process("", settings)
	if bad, ok := errors.AsType[*envconfig.ParseError](err); ok {
		if number, ok := errors.AsType[*strconv.NumError](bad.Err); ok {
			bad.Err = fmt.Errorf("not a valid %s: %w", bad.TypeName, number.Err)
		} else if strings.HasSuffix(bad.TypeName, "time.Duration") {
			bad.Err = errors.New("write a duration with its unit, such as 500ms, 30s or 5m, and a list with no spaces")
		}
		return Usagef("%s=%q: %w", bad.KeyName, bad.Value, bad.Err)
	}
	if err == nil {
		err = validate(reflect.ValueOf(settings).Elem())
	}
	if err != nil {
		return UsageError{err}
	}
	return nil
}

func validate(settings reflect.Value) error {
	for field, value := range settings.Fields() {
		if field.Anonymous && field.IsExported() && value.Kind() == reflect.Struct {
			if err := validate(value); err != nil {
				return err
			}
		} else if err := checkBounds(value, field.Tag); err != nil {
			return fmt.Errorf("%s %w", field.Tag.Get("envconfig"), err)
		}
	}
	if own, ok := reflect.TypeAssert[interface{ Validate() error }](settings.Addr()); ok {
		return own.Validate()
	}
	return nil
}

func checkBounds(value reflect.Value, tag reflect.StructTag) error {
	var size int64
	var unit string
	switch {
	case value.Kind() == reflect.Slice:
		for _, element := range value.Seq2() {
			if element.Kind() == reflect.String && element.CanSet() {
				element.SetString(strings.TrimSpace(element.String())) // "a, b" means "a,b"
			}
			if err := checkBounds(element, tag); err != nil {
				return err
			}
		}
		return nil
	case value.Kind() == reflect.String:
		size, unit = int64(value.Len()), " bytes long"
		if size == 0 && tag.Get("default") != "" {
			return errors.New("is empty: give it a value, or unset it for the default")
		}
	case value.CanInt():
		size = value.Int()
	}
	if least, ok := bound(tag.Get("min")); ok && size < least {
		return fmt.Errorf("must be at least %s%s", tag.Get("min"), unit)
	}
	if most, ok := bound(tag.Get("max")); ok && size > most {
		return fmt.Errorf("must be at most %s%s", tag.Get("max"), unit)
	}
	return nil
}

func bound(text string) (int64, bool) {
	if d, err := time.ParseDuration(text); err == nil {
		return int64(d), true
	}
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil
}

// printHelp shows defaults and never values, since those may be passwords.
func printHelp[Settings any](out io.Writer, name string, help Help, settings *Settings, frame *common) error {
	const row = "{{range .}}  {{usage_key .}}\t{{usage_description .}}{{with usage_default .}} (default {{.}}){{end}}\n{{end}}"
	fmt.Fprintf(out, "Usage: %s\n\n%s\n\nSettings, from the environment:\n", strings.TrimSpace(name+" "+help.Args), help.About)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	return errors.Join(envconfig.Usagef("", settings, table, row), envconfig.Usagef("", frame, table, row), table.Flush())
}

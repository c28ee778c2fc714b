package definitions

import (
	"errors"
	"fmt"
	"reflect"
)

// LongestName is the most that AMQP 0-9-1 can carry as a name, routing key or argument name.
const LongestName = 255

// required lists the fields, all of them strings, without which an object means nothing.
var required = map[Kind][]string{
	User: {"name"}, VHost: {"name"}, GlobalParameter: {"name"}, Queue: {"name"},
	Permission:      {"user"},
	TopicPermission: {"user", "exchange"},
	Parameter:       {"name", "component"},
	Policy:          {"name", "pattern"},
	Exchange:        {"name", "type"},
	Binding:         {"source", "destination"},
}

// defaults are what a file written by hand may leave out. A value that is given must have the same type.
var defaults = map[Kind]Table{
	Queue:    {"durable": true, "auto_delete": false},
	Exchange: {"durable": true, "auto_delete": false, "internal": false},
	Binding:  {"destination_type": "queue", "routing_key": ""},
}

// normalise checks an object and brings it to the form that current versions export.
func normalise(o Object) (Object, error) {
	if o.Kind == Parameter && o.Text("component") == "policy" {
		o = Object{Policy, o.Table.Table("value").With("name", o.Table["name"]).With("vhost", o.Table["vhost"])}
	}
	for _, field := range required[o.Kind] {
		if _, ok := o.Table[field].(string); !ok {
			return o, fmt.Errorf("%q is missing or is not a string", field)
		}
	}
	if _, ok := o.Table["vhost"].(string); !ok && o.Table["vhost"] != nil {
		return o, errors.New(`"vhost" is not a string`)
	}
	for field, usual := range defaults[o.Kind] {
		if o.Table[field] == nil {
			o.Table[field] = usual
		} else if reflect.TypeOf(o.Table[field]) != reflect.TypeOf(usual) {
			return o, fmt.Errorf("%q must be a %T, such as %#v", field, usual, usual)
		}
	}
	switch o.Kind {
	case User:
		if o.Table["tags"] == nil {
			o.Table["tags"] = ""
		}
	case Policy:
		return o, normaliseSettings(o)
	case Queue, Exchange, Binding:
		return o, errors.Join(normaliseSettings(o), checkLengths(o))
	default:
	}
	return o, nil
}

// normaliseSettings accepts nothing, null and [], which old versions wrote, for "no settings".
func normaliseSettings(o Object) error {
	field := o.settingsField()
	if list, ok := o.Table[field].([]any); o.Table[field] == nil || ok && len(list) == 0 {
		o.Table[field] = Table{}
	}
	if o.Settings() == nil {
		return fmt.Errorf("%q must be an object", field)
	}
	return nil
}

func checkLengths(o Object) error {
	names := append(o.Settings().Keys(), o.Name(), o.VHost(), o.Text("source"), o.Text("destination"), o.Text("routing_key"))
	for _, name := range names {
		if len(name) > LongestName {
			return fmt.Errorf("a name or key has %d bytes, and AMQP allows %d", len(name), LongestName)
		}
	}
	return nil
}

// Package definitions reads and writes RabbitMQ definitions, and makes them safe to
// load into a broker that must not reach any other host.
package definitions

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Kind is a section of a definitions file.
type Kind string

// The kinds of object, named as their sections are.
const (
	User            Kind = "users"
	VHost           Kind = "vhosts"
	Permission      Kind = "permissions"
	TopicPermission Kind = "topic_permissions"
	GlobalParameter Kind = "global_parameters"
	Parameter       Kind = "parameters"
	Policy          Kind = "policies"
	Exchange        Kind = "exchanges"
	Queue           Kind = "queues"
	Binding         Kind = "bindings"
)

// kinds is in an order in which each object comes after those that it needs.
var kinds = []Kind{User, VHost, Permission, TopicPermission, GlobalParameter, Parameter, Policy, Exchange, Queue, Binding}

func (k Kind) inVHost() bool { return k != User && k != VHost && k != GlobalParameter }

// Table is a JSON object whose keys are the user's to choose. Its numbers are json.Number.
type Table map[string]any

// Text returns the string under key, or "".
func (t Table) Text(key string) string {
	text, _ := t[key].(string)
	return text
}

// Flag returns the boolean under key, or false.
func (t Table) Flag(key string) bool {
	flag, _ := t[key].(bool)
	return flag
}

// Number returns the number under key, and whether there is one.
func (t Table) Number(key string) (int64, bool) {
	number, _ := t[key].(json.Number)
	value, err := number.Float64()
	return int64(value), err == nil
}

// Table returns the object under key, or nil.
func (t Table) Table(key string) Table {
	if table, ok := t[key].(Table); ok {
		return table
	}
	table, _ := t[key].(map[string]any)
	return table
}

// Has reports whether the key is present.
func (t Table) Has(key string) bool {
	_, has := t[key]
	return has
}

// Keys returns the keys in order.
func (t Table) Keys() []string { return slices.Sorted(maps.Keys(t)) }

// With returns a copy in which key has the value.
func (t Table) With(key string, value any) Table {
	changed := t.Without()
	changed[key] = value
	return changed
}

// Without returns a copy, never nil, that lacks the keys.
func (t Table) Without(keys ...string) Table {
	rest := make(Table, len(t))
	for key, value := range t {
		if !slices.Contains(keys, key) {
			rest[key] = value
		}
	}
	return rest
}

// String is the table as JSON with its keys in order, so equal tables give equal strings.
func (t Table) String() string {
	if len(t) == 0 {
		return "{}"
	}
	return strings.TrimSpace(string(encode(t, "")))
}

// Object is one entry of a section. It keeps every field, known or not, so that it can be written back whole.
type Object struct {
	Kind Kind
	Table
}

// ID tells an object from every other one on a broker.
type ID struct {
	Kind                Kind
	VHost, Name, Detail string
}

// ID returns the object's identity.
func (o Object) ID() ID {
	id := ID{Kind: o.Kind, VHost: o.VHost(), Name: o.Name()}
	switch o.Kind {
	case Permission, TopicPermission:
		id.Name, id.Detail = o.Text("user"), o.Text("exchange")
	case Parameter:
		id.Detail = o.Text("component")
	case Binding:
		id.Name = o.Text("source")
		id.Detail = fmt.Sprintf("to %s %s, key %q", o.Text("destination_type"), o.Text("destination"), o.Text("routing_key"))
		if arguments := o.Settings(); len(arguments) > 0 {
			id.Detail += " " + arguments.String()
		}
	default:
	}
	return id
}

var nouns = map[Kind]string{
	User: "user", VHost: "vhost", Permission: "permission", TopicPermission: "topic permission",
	GlobalParameter: "global parameter", Policy: "policy", Exchange: "exchange", Queue: "queue", Binding: "binding",
}

// String names the object as a report does: "queue shop/orders", "shovel shop/to-warehouse".
func (id ID) String() string {
	name := id.Name
	if id.VHost != "" {
		name = strings.TrimSuffix(id.VHost, "/") + "/" + name
	}
	if id.Kind == Parameter {
		return id.Detail + " " + name
	}
	return strings.TrimSuffix(nouns[id.Kind]+" "+name+" "+id.Detail, " ")
}

// Name is the object's own name. Bindings and permissions have none.
func (o Object) Name() string { return o.Text("name") }

// VHost is the virtual host that the object is in, if it is in one.
func (o Object) VHost() string {
	if !o.Kind.inVHost() {
		return ""
	}
	return o.Text("vhost")
}

// Settings is a policy's definition, or the arguments of a queue, exchange or binding.
func (o Object) Settings() Table {
	if o.Kind == Parameter {
		return o.Table.Table("value").Table("definition") // an operator policy
	}
	return o.Table.Table(o.settingsField())
}

// IsPolicy reports whether the object is a policy or an operator policy.
func (o Object) IsPolicy() bool { return o.Kind == Policy || o.Text("component") == "operator_policy" }

// WithSettings returns a copy with other settings.
func (o Object) WithSettings(settings Table) Object {
	if o.Kind == Parameter {
		return o.With("value", o.Table.Table("value").With("definition", settings))
	}
	return o.With(o.settingsField(), settings)
}

// With returns a copy in which the field has the value.
func (o Object) With(field string, value any) Object {
	return Object{o.Kind, o.Table.With(field, value)}
}

func (o Object) settingsField() string {
	if o.Kind == Policy {
		return "definition"
	}
	return "arguments"
}

// Ends returns the source and the destination of a binding.
func (o Object) Ends() (source, destination ID) {
	kind := Queue
	if o.Text("destination_type") == "exchange" {
		kind = Exchange
	}
	return ID{Kind: Exchange, VHost: o.VHost(), Name: o.Text("source")}, ID{Kind: kind, VHost: o.VHost(), Name: o.Text("destination")}
}

// Set is the content of one definitions file.
type Set struct {
	// Objects are in an order in which they can be imported one by one.
	Objects []Object

	header   Table // whatever else the file held, such as rabbit_version
	oneVHost bool  // the file was an export of one vhost, which names none
}

// Of returns the objects of one kind.
func (s Set) Of(kind Kind) []Object {
	var objects []Object
	for _, o := range s.Objects {
		if o.Kind == kind {
			objects = append(objects, o)
		}
	}
	return objects
}

// Holding returns a set of the same form with other objects in it.
func (s Set) Holding(objects []Object) Set {
	s.Objects = objects
	return s
}

// OneVHost reports whether the file was an export of a single vhost.
func (s Set) OneVHost() bool { return s.oneVHost }

// JSON writes the set in the form in which it was read.
func (s Set) JSON() []byte {
	file := s.header.Without()
	for _, kind := range kinds {
		if s.oneVHost && kind == VHost {
			continue
		}
		entries := []Table{}
		for _, o := range s.Of(kind) {
			if s.oneVHost {
				o.Table = o.Without("vhost")
			}
			entries = append(entries, o.Table)
		}
		if len(entries) > 0 || kind == Queue {
			file[string(kind)] = entries
		}
	}
	return encode(file, "  ")
}

func encode(table Table, indent string) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	_ = encoder.Encode(table) // a table holds only what JSON can
	return out.Bytes()
}

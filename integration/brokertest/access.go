package brokertest

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/url"
	"strings"
)

// User is a login.
type User struct{ Name, Password string }

// Guest is the administrator that every broker starts with.
var Guest = User{Name: "guest", Password: "guest"}

// URL returns the user's AMQP URL for a vhost at addr, which is a Node's or a Proxy's.
func (u User) URL(addr, vhost string) string { return u.url("amqp", addr, vhost) }

func (u User) url(scheme, addr, vhost string) string {
	if vhost == "/" {
		vhost = ""
	}
	root := url.URL{Scheme: scheme, User: url.UserPassword(u.Name, u.Password), Host: addr, Path: "/"}
	return root.String() + url.PathEscape(vhost)
}

// Permissions are regular expressions for the names that a user may act on. An empty one allows none.
type Permissions struct {
	Configure string `json:"configure"`
	Write     string `json:"write"`
	Read      string `json:"read"`
}

// FullAccess allows everything in a vhost.
var FullAccess = Permissions{Configure: ".*", Write: ".*", Read: ".*"}

// NewVhost creates an empty vhost, in which Guest may do everything, and returns its unique name.
func (b *Broker) NewVhost(ctx context.Context) (string, error) {
	vhost := uniqueName("vhost")
	// The broker gives the caller, which is the harness's administrator, full access.
	if err := b.API(ctx, http.MethodPut, APIPath("vhosts", vhost), struct{}{}, nil); err != nil {
		return "", err
	}
	return vhost, b.Grant(ctx, Guest, vhost, FullAccess)
}

// DeleteVhost removes a vhost with all in it, and closes its connections.
func (b *Broker) DeleteVhost(ctx context.Context, vhost string) error {
	return b.API(ctx, http.MethodDelete, APIPath("vhosts", vhost), nil, nil)
}

// NewUser creates a user with a unique name, a random password and the given permissions in one vhost.
func (b *Broker) NewUser(ctx context.Context, vhost string, permissions Permissions) (User, error) {
	user := User{Name: uniqueName("user"), Password: rand.Text()}
	if err := b.AddUser(ctx, user); err != nil {
		return User{}, err
	}
	return user, b.Grant(ctx, user, vhost, permissions)
}

// AddUser creates or replaces a user, with tags such as "administrator". It grants no permissions.
func (b *Broker) AddUser(ctx context.Context, user User, tags ...string) error {
	body := map[string]string{"password": user.Password, "tags": strings.Join(tags, ",")}
	return b.API(ctx, http.MethodPut, APIPath("users", user.Name), body, nil)
}

// Grant sets a user's permissions in a vhost.
func (b *Broker) Grant(ctx context.Context, user User, vhost string, permissions Permissions) error {
	return b.API(ctx, http.MethodPut, APIPath("permissions", vhost, user.Name), permissions, nil)
}

// DeleteUser removes a user and closes their connections.
func (b *Broker) DeleteUser(ctx context.Context, user User) error {
	return b.API(ctx, http.MethodDelete, APIPath("users", user.Name), nil, nil)
}

// Admin returns the administrator that API calls are made as. It has full access to "/" and
// to each NewVhost and, unlike Guest, keeps its password when definitions are imported.
func (b *Broker) Admin() User { return b.admin }

func uniqueName(kind string) string { return kind + "-" + strings.ToLower(rand.Text()[:10]) }

package brokertest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// apiClient keeps no connections, which a restart would break, and ignores proxy settings.
var apiClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// APIError is the management API's refusal of a request.
type APIError struct {
	Status int    // such as 404
	Reason string // in the broker's words
}

func (e *APIError) Error() string {
	return fmt.Sprintf("%d %s: %s", e.Status, http.StatusText(e.Status), e.Reason)
}

// APIPath joins escaped segments into a path for API: APIPath("queues", "/", "orders") is /api/queues/%2F/orders.
func APIPath(segments ...string) string {
	var path strings.Builder
	path.WriteString("/api")
	for _, segment := range segments {
		path.WriteString("/" + url.PathEscape(segment))
	}
	return path.String()
}

// API calls the node's management API as an administrator, on a path such as /api/overview.
// It sends in as JSON and decodes the answer into out; either may be nil. A refusal is an *APIError.
func (n *Node) API(ctx context.Context, method, path string, in, out any) error {
	if err := n.callAPI(ctx, method, path, in, out); err != nil {
		return fmt.Errorf("%s %s on %s: %w", method, path, n.Name(), err)
	}
	return nil
}

func (n *Node) callAPI(ctx context.Context, method, path string, in, out any) error {
	var body bytes.Buffer
	if in != nil {
		if err := json.NewEncoder(&body).Encode(in); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, n.ManagementURL()+path, &body)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.SetBasicAuth(n.broker.admin.Name, n.broker.admin.Password)
	response, err := apiClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode >= http.StatusBadRequest:
		refusal := struct{ Reason string }{Reason: string(answer)}
		_ = json.Unmarshal(answer, &refusal) // Failing that, the whole answer is the reason.
		return &APIError{Status: response.StatusCode, Reason: refusal.Reason}
	case out == nil || len(answer) == 0:
		return nil
	default:
		return json.Unmarshal(answer, out)
	}
}

// Package guard stands between the network and the engine's API. It ends TLS,
// checks tokens and browsers' headers, bounds what a client can take up, and
// logs every change. What passes carries its [Caller] in the request's context.
package guard

import "context"

// Caller is who made a request.
type Caller struct {
	// Name is the token's name, or "anonymous" on an engine without tokens.
	Name     string
	ReadOnly bool
}

type callerKey struct{}

// WithCaller returns a context whose request was made by the caller.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// ReadOnly reports whether the request may only read and plan. Such a request
// must not make the engine connect with settings that are not stored.
func ReadOnly(ctx context.Context) bool {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller.ReadOnly
}

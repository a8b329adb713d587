package reach

import "context"

// Turn lets one goroutine at a time talk to a key. Unlike a mutex, it can be
// given up on.
type Turn chan struct{}

// NewTurn returns a Turn that nobody has.
func NewTurn() Turn { return make(Turn, 1) }

// Take waits for the turn, and reports false if giveUp closes first. A turn that
// is free is always taken.
func (t Turn) Take(giveUp <-chan struct{}) bool {
	select {
	case t <- struct{}{}:
		return true
	default:
	}
	select {
	case t <- struct{}{}:
		return true
	case <-giveUp:
		return false
	}
}

// Release hands the turn on.
func (t Turn) Release() { <-t }

// Line is the way to a Turn for requests of which only the newest matters. So a
// slow store has at most one request waiting, whatever the number of checkpoints.
// Calls to Join must not overlap.
type Line struct {
	Turn Turn
	// dropWaiting ends the wait of the last Ticket.
	dropWaiting context.CancelFunc
}

// Ticket is a place in a Line.
type Ticket struct {
	turn Turn
	// request is the context of the request. newest also ends when a newer one joins.
	request, newest context.Context
}

// Join makes a new request the newest.
func (l *Line) Join(ctx context.Context) Ticket {
	if l.dropWaiting != nil {
		l.dropWaiting()
	}
	ticket := Ticket{turn: l.Turn, request: ctx}
	ticket.newest, l.dropWaiting = context.WithCancel(ctx)
	return ticket
}

// Do calls f with the turn, unless the request is given up first.
func (t Ticket) Do(f func() error) error {
	if !t.turn.Take(t.newest.Done()) {
		return t.Err()
	}
	defer t.turn.Release()
	if err := t.Err(); err != nil {
		return err
	}
	return f()
}

// Err returns nil while the request is wanted, and ErrPending once there is a newer one.
func (t Ticket) Err() error {
	if err := context.Cause(t.request); err != nil || t.newest.Err() == nil {
		return err
	}
	return ErrPending
}

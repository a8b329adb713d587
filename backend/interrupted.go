package backend

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"github.com/hashicorp/terraform/internal/addrs"
	"github.com/hashicorp/terraform/internal/plans"
	"github.com/hashicorp/terraform/internal/providers"
	"github.com/hashicorp/terraform/internal/states"
	"github.com/hashicorp/terraform/internal/tfdiags"
	"github.com/hashicorp/terraform/s3ha/backend/internal/config"
	"github.com/hashicorp/terraform/s3ha/backend/internal/lookup"
	"github.com/hashicorp/terraform/s3ha/internal/intent"
	"github.com/hashicorp/terraform/s3ha/internal/text"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// BeginOperation takes up what the state last read leaves in doubt. If a plan is
// to be made, the warning waits for what that finds. saved is the plan to apply, or nil.
func (m *Manager) BeginOperation(planning bool, saved *plans.Plan) {
	m.mu.Lock()
	last := m.remote.latest()
	f := newFinder(m.stack.Settings.OnInterrupted, last.record, last.state)
	f.name, f.locked = m.remote.name, m.lockID != ""
	m.mu.Unlock()
	if saved != nil {
		f.loadVerdicts(saved)
	}
	m.hook.finder.Store(f)
	if !planning {
		m.warnIfInterrupted(f)
	}
}

// WarnIfInterrupted says what the state last read leaves in doubt, with no search.
func (m *Manager) WarnIfInterrupted() { m.BeginOperation(false, nil) }

// ReviewPlan warns of an interrupted run, with what was found of its creates. It
// fails a plan that on_interrupted_create forbids. plan may be nil.
func (m *Manager) ReviewPlan(plan *plans.Plan) tfdiags.Diagnostics {
	f := m.hook.finder.Load()
	if f == nil || f.record.Clean() {
		return nil
	}
	var diags tfdiags.Diagnostics
	if plan != nil && plan.Changes != nil {
		diags = f.review(plan)
	}
	if diags.HasErrors() {
		plan.Errored, plan.Applyable, plan.Complete = true, false, false
	}
	m.warnIfInterrupted(f)
	return diags
}

// PlanShown repeats the warning in one line, since a long plan scrolls it away.
func (m *Manager) PlanShown() {
	if f := m.hook.finder.Load(); f != nil && !f.record.Clean() {
		data, _ := json.Marshal(f.document()) // it holds only strings, numbers and valid JSON
		m.stack.Console.Report("interrupted_run", f.reminder(), data)
	}
}

func (m *Manager) warnIfInterrupted(f *finder) {
	if !f.record.Clean() {
		m.stack.Console.Warn("An earlier run was interrupted", f.warning())
	}
}

// noneImported makes Record.Inherit keep every interrupted create.
func noneImported(string) bool { return false }

// finder follows the interrupted creates of earlier runs through one command. The
// plan looks each up. The apply looks again before it repeats one, because an
// object may have appeared since.
type finder struct {
	mode   config.OnInterrupted
	record statemgr.Record
	// state is the one that record was read with. It may be nil.
	state  *states.State
	name   string
	locked bool

	// leftovers is in the record's order. These three do not change.
	leftovers []*leftover
	byAddress map[string]*leftover
	byType    map[string][]lookup.Create

	planning, applying lookup.Searcher
	// mu guards the fields of each leftover that follow intents. No other lock is taken under it.
	mu sync.Mutex
}

// leftover is what is known of the interrupted creates at one address.
type leftover struct {
	address string
	addr    addrs.AbsResourceInstance // zero if address does not parse
	intents []intent.Intent

	// finding is nil until a search. It leaves out what the state has.
	finding *lookup.Finding
	// occupied: the state has an object here, so an import block would do nothing.
	occupied bool
	// adopted is the object that the plan imports by itself.
	adopted *lookup.Object
	// importing: the plan imports an object here, by adoption or by a block.
	importing bool
	// twin: it does, and another object fits too, or another try may have left one.
	twin bool
	// refused: the plan's error gives the advice, so the warning does not repeat it.
	refused bool
	// cleared: nothing was left, and this run will not look again.
	cleared bool
}

func (l *leftover) typeName() string { return l.addr.Resource.Resource.Type }

func newFinder(mode config.OnInterrupted, record statemgr.Record, state *states.State) *finder {
	f := &finder{mode: cmp.Or(mode, config.Warn), record: record, state: state, byAddress: map[string]*leftover{}, byType: map[string][]lookup.Create{}}
	for _, op := range record.Inherit(noneImported).Interrupted {
		l := f.byAddress[op.Address]
		if l == nil {
			l = &leftover{address: op.Address, occupied: hasObject(state, op.Address)}
			l.addr, _ = addrs.ParseAbsResourceInstanceStr(op.Address) // one that does not parse is never planned
			f.byAddress[op.Address], f.leftovers = l, append(f.leftovers, l)
		}
		recorded := op.Intent.Decode()
		l.intents = append(l.intents, recorded)
		f.byType[l.typeName()] = append(f.byType[l.typeName()], lookup.Create{Address: op.Address, Intent: recorded})
	}
	return f
}

// find searches for what l left, and drops what either state has.
func (f *finder) find(searcher *lookup.Searcher, l *leftover, providerAddr addrs.AbsProviderConfig, provider providers.Interface, now *states.SyncState) lookup.Finding {
	if providerAddr.Provider.IsBuiltIn() {
		return lookup.Finding{} // a terraform_data exists only in the state
	}
	source := lookup.Source{Provider: provider, Config: providerAddr.String(), Type: l.typeName()}
	finding := searcher.Find(source, l.address, f.byType[source.Type])
	if !f.complete() {
		finding = finding.WithUnknownRivals()
	}
	if len(finding.Candidates) > 0 {
		finding = finding.Without(lookup.HoldingsOf(f.state, source.Type))
	}
	if len(finding.Candidates) > 0 && now != nil {
		defer now.Unlock()
		finding = finding.Without(lookup.HoldingsOf(now.Lock(), source.Type))
	}
	return finding
}

// beforePlan looks up the creates at addr, and returns the import that adopts
// their object, or cty.NilVal.
func (f *finder) beforePlan(addr addrs.AbsResourceInstance, providerAddr addrs.AbsProviderConfig, provider providers.Interface, prior *states.SyncState, importing bool) cty.Value {
	if len(f.leftovers) == 0 {
		return cty.NilVal
	}
	l := f.byAddress[addr.String()]
	if l == nil {
		return cty.NilVal
	}
	finding := f.find(&f.planning, l, providerAddr, provider, prior)
	occupied := prior.ResourceInstance(addr).HasCurrent()

	f.mu.Lock()
	defer f.mu.Unlock()
	l.finding, l.occupied = &finding, occupied
	if f.mode != config.Adopt || !finding.Proven() || occupied || importing {
		return cty.NilVal
	}
	l.adopted = &finding.Candidates[0].Object
	return l.adopted.Target
}

// review judges the findings once the whole plan is known, and with it every import.
func (f *finder) review(plan *plans.Plan) (diags tfdiags.Diagnostics) {
	changes := map[string]*plans.ResourceInstanceChangeSrc{}
	for _, change := range plan.Changes.Resources {
		if change.DeposedKey == states.NotDeposed {
			changes[change.Addr.String()] = change
		}
	}
	holdings := map[string]lookup.Holdings{}
	for typeName := range f.byType {
		holdings[typeName] = lookup.HoldingsOf(plan.PriorState, typeName)
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	var refused []string
	for _, l := range f.leftovers {
		change, held := changes[l.address], holdings[l.typeName()]
		if l.finding == nil || change == nil {
			l.adopted = nil // the plan failed before it got this far
			continue
		}
		*l.finding = l.finding.Without(held)
		l.importing = change.Importing != nil
		repeats := !l.importing && (change.Action == plans.Create || change.Action.IsReplace())
		l.cleared = l.finding.Nothing() && !repeats && !l.importing
		l.twin = l.importing && (len(l.finding.Candidates) > 0 || l.finding.Failure != nil && len(l.intents) > 1)
		l.saveVerdict(plan)
		if repeats && f.mode != config.Warn && !l.finding.Nothing() {
			l.refused = true
			refused = append(refused, l.advice())
		}
		if l.adopted != nil && len(held.Addresses(*l.adopted)) > 1 {
			diags = diags.Append(tfdiags.Sourceless(tfdiags.Error, "The plan would import one object twice", fmt.Sprintf(
				"The object that an interrupted create left would be at %s. Nothing was changed. Remove the import block, "+
					`or run once with TF_S3_ON_INTERRUPTED_CREATE=warn.`, text.Plain(strings.Join(held.Addresses(*l.adopted), " and at ")))))
		}
	}
	if _, creates := outward(plan, nil); creates && f.mode != config.Warn && f.record.Omitted > 0 {
		refused = append(refused, fmt.Sprintf("%d interrupted operations were too many to list, so any create of this plan may repeat one.", f.record.Omitted))
	}
	if len(refused) > 0 {
		diags = diags.Append(tfdiags.Sourceless(tfdiags.Error, "The plan would repeat an interrupted create", fmt.Sprintf(
			"on_interrupted_create is %q, and these creates may have left an object. Nothing was changed.\n\n%s\n\n%s",
			f.mode, strings.Join(refused, "\n\n"), f.wayOut())))
	}
	return diags
}

// beforeCreate returns the intent of a create that is about to begin, or why it
// must not. imported is set if this run has imported an object to its address.
func (f *finder) beforeCreate(change *plans.ResourceInstanceChange, provider providers.Interface, live *states.SyncState, imported bool) (intent.Encoded, error) {
	if l := f.byAddress[change.Addr.String()]; l != nil && !imported {
		finding := f.find(&f.applying, l, change.ProviderAddr, provider, live)
		f.mu.Lock()
		l.finding, l.cleared = &finding, finding.Nothing()
		f.mu.Unlock()
		if f.mode != config.Warn && !finding.Nothing() {
			reason := "an interrupted create may have left an object"
			if finding.Failure != nil {
				reason += " (" + text.Plain(finding.Failure.Error()) + ")"
			}
			return "", errors.New(reason + `, and on_interrupted_create forbids a second one. Run "terraform plan" again`)
		}
	}
	if change.ProviderAddr.Provider.IsBuiltIn() {
		return "", nil
	}
	source := lookup.Source{Provider: provider, Config: change.ProviderAddr.String(), Type: change.Addr.Resource.Resource.Type}
	described := lookup.Describe(source.Schema().Body, change.After)
	described.Provider = source.Config
	if f.mode == config.Adopt {
		f.applying.LookBefore(source, &described)
	} else if slices.ContainsFunc(f.byType[source.Type], func(c lookup.Create) bool { return c.Intent.Provider == source.Config }) {
		f.applying.ListEarly(source, described)
	}
	return described.Encode(), nil
}

// afterCall notes a change of this run, which the next look before a create must see.
func (f *finder) afterCall(change *plans.ResourceInstanceChange, result cty.Value) {
	switch change.Action {
	case plans.Create:
		f.applying.Created(result)
	case plans.Delete:
		f.applying.Deleted(change.Addr.Resource.Resource.Type)
	}
}

// settled reports whether the creates at address may leave the record. An import
// settles them, unless another object that they may have left was found beside it.
func (f *finder) settled(address string, imported bool) bool {
	l := f.byAddress[address]
	if l == nil {
		return imported
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return l.cleared || imported && !l.twin
}

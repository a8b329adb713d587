package backend

import (
	"github.com/hashicorp/terraform/internal/addrs"
	"github.com/hashicorp/terraform/internal/configs"
	"github.com/hashicorp/terraform/internal/states"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// flight is a call to a provider that Terraform has begun and not ended.
type flight struct {
	statemgr.Operation
	addr addrs.AbsResourceInstance
	// provisioned: it creates an object that has create-time provisioners.
	provisioned bool
	// replaces is the key under which it deposed the old object, if it did.
	replaces states.DeposedKey
	// occupied: the current object may still be an old one that is to be forgotten.
	occupied bool
}

// settle turns a copy of a running apply's state into one that is safe to
// resume from, and returns the operations whose outcome it does not show.
// prior is the state that the apply began with.
func settle(state, prior *states.State, flights []*flight) []statemgr.Operation {
	var open []statemgr.Operation
	for _, f := range flights {
		instance := state.ResourceInstance(f.addr)
		if instance.HasCurrent() && f.Action == statemgr.Create && instance.Current.Status != states.ObjectReady {
			// In Terraform 1.16 the object of a failed create has no status for a moment, and cannot be encoded.
			instance.Current.Status = states.ObjectTainted
		}
		object := f.newObject(instance)
		if object == nil || f.occupied {
			open = append(open, f.Operation)
		} else if f.provisioned {
			object.Status = states.ObjectTainted
		}
	}
	restoreDeposed(state, prior)
	return open
}

// newObject returns the object that f has added to instance, or nil. While f is
// occupied it may return the old one.
func (f *flight) newObject(instance *states.ResourceInstance) *states.ResourceInstanceObjectSrc {
	if f.Action != statemgr.Create || instance == nil {
		return nil
	}
	if f.replaces != states.NotDeposed && !instance.HasDeposed(f.replaces) {
		return nil // the create failed, and the old object is current again
	}
	return instance.Current
}

// restoreDeposed makes an object current again if this run deposed it and its
// replacement does not exist. Otherwise the next plan would destroy the only
// object there is.
func restoreDeposed(state, prior *states.State) {
	for _, module := range state.Modules {
		for _, resource := range module.Resources {
			for key, instance := range resource.Instances {
				if instance.Current != nil {
					continue
				}
				if dk := newlyDeposed(instance, prior.ResourceInstance(resource.Addr.Instance(key))); dk != states.NotDeposed {
					instance.Current = instance.Deposed[dk]
					delete(instance.Deposed, dk)
				}
			}
		}
	}
}

// newlyDeposed returns the deposed key that now has and before lacks, if any.
func newlyDeposed(now, before *states.ResourceInstance) states.DeposedKey {
	if now != nil {
		for key := range now.Deposed {
			if !before.HasDeposed(key) {
				return key
			}
		}
	}
	return states.NotDeposed
}

func hasCreateProvisioners(config *configs.Config, addr addrs.AbsResourceInstance) bool {
	module := config.DescendantForInstance(addr.Module)
	if module == nil {
		return false
	}
	resource := module.Module.ResourceByAddr(addr.Resource.Resource)
	if resource == nil || resource.Managed == nil {
		return false
	}
	for _, provisioner := range resource.Managed.Provisioners {
		if provisioner.When == configs.ProvisionerWhenCreate {
			return true
		}
	}
	return false
}

// hasObject reports whether state, which may be nil, has a current object at address.
func hasObject(state *states.State, address string) bool {
	addr, diags := addrs.ParseAbsResourceInstanceStr(address)
	return state != nil && !diags.HasErrors() && state.ResourceInstance(addr).HasCurrent()
}

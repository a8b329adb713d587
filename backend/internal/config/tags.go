package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// CheckpointTag is the tag that checkpoints carry beside Settings.StateTags.
const CheckpointTag = "s3ha-checkpoint"

// S3's limits.
const (
	maxTags           = 10
	maxTagKeyLength   = 128
	maxTagValueLength = 256
)

var tagText = regexp.MustCompile(`^[\pL\pZ\pN_.:/=+@-]*$`)

func readStateTags(o object) map[string]string {
	tags := readTags(o, "state_tags", maxTags-1)
	if _, found := tags[CheckpointTag]; found {
		o.invalid("state_tags", "must not have the key %q, which marks checkpoints", CheckpointTag)
	}
	return tags
}

func readTags(o object, attr string, limit int) map[string]string {
	tags := o.stringMap(attr)
	if len(tags) > limit {
		reason := ""
		if limit < maxTags {
			reason = ", and checkpoints add the tag " + CheckpointTag
		}
		o.invalid(attr, "has %d tags and can have at most %d: S3 allows %d on an object%s", len(tags), limit, maxTags, reason)
	}
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		switch value := tags[key]; {
		case key == "" || utf8.RuneCountInString(key) > maxTagKeyLength:
			o.invalid(attr, "has the key %q, but S3 takes keys of 1 to %d characters", key, maxTagKeyLength)
		case strings.HasPrefix(key, "aws:"):
			o.invalid(attr, `has the key %q, but AWS reserves keys that start with "aws:"`, key)
		case utf8.RuneCountInString(value) > maxTagValueLength:
			o.invalid(attr, "has more than %d characters under the key %q", maxTagValueLength, key)
		case !tagText.MatchString(key + value):
			o.invalid(attr, "has the tag %q = %q, but S3 takes only letters, digits, spaces and _ . : / = + - @", key, value)
		}
	}
	return tags
}

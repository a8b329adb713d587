package region

import (
	"strings"
	"testing"
)

func TestConditionExpressions(t *testing.T) {
	item := Item{"A": String("x"), "N": {"N", "10"}}
	values := Item{":x": String("x"), ":y": String("y"), ":nine": {"N", "9.0"}, ":s": String("S")}
	for expression, want := range map[string]string{
		"attribute_exists(A)":              "true",
		"attribute_not_exists(#a)":         "false",
		"attribute_type(A, :s)":            "true",
		"attribute_type(N, :s)":            "false",
		"Gone = :x":                        "false",
		"Gone <> :x":                       "true",
		"A <> :x":                          "false",
		"N > :nine":                        "true",
		"A > :nine":                        "false",
		"A = :x OR A = :y AND A = :y":      "true",
		"(A = :x OR A = :y) and A = :y":    "false",
		"NOT A = :y AND A = :y":            "false",
		"NOT (A = :y AND A = :y)":          "true",
		"":                                 "syntax error",
		"A = :x A":                         "syntax error",
		"(A = :x":                          "syntax error",
		"A == :x":                          "syntax error",
		"A = :undefined":                   "not defined",
		"#b = :x":                          "not defined",
		"Owner = :x":                       "reserved",
		"attribute_type(A, :x)":            "type name",
		"contains(A, :x)":                  "no function",
		"attribute_exists(A) OR NOT (((((": "syntax error",
	} {
		call := tableCall{ConditionExpression: &expression}
		if strings.Contains(expression, "#a") {
			call.ExpressionAttributeNames = map[string]string{"#a": "A"}
		}
		for _, token := range tokenPattern.FindAllString(expression, -1) {
			if v, ok := values[token]; ok {
				if call.ExpressionAttributeValues == nil {
					call.ExpressionAttributeValues = wireItem{}
				}
				call.ExpressionAttributeValues[token] = v
			}
		}
		got := "false"
		if holds, _, err := parseExpressions(call); err != nil {
			got = err.Error()
		} else if holds(item) {
			got = "true"
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", expression, got, want)
		}
	}
}

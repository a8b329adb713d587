package main

import (
	"fmt"
	"go/token"
	"go/types"
	"strings"
)

// exportedPrefix makes a name such as "backend.New" count as exported.
const exportedPrefix = "X/"

// surface is the exported names of many packages, copied into one.
//
// apidiff compares a type of another package by its name alone. So it would
// report every type that moved behind an alias, and miss a method that the type
// lost on the way. Within one package it follows aliases and compares members.
type surface struct {
	pkg *types.Package
	// declared holds the qualified names given to declare.
	declared map[string]bool
	// copies is keyed by name, because each load has its own types.
	copies map[string]*types.Named
}

func newSurface() *surface {
	return &surface{pkg: types.NewPackage("s3ha", "s3ha"), declared: map[string]bool{}, copies: map[string]*types.Named{}}
}

func relativePath(pkg *types.Package) string { return strings.TrimPrefix(pkg.Path(), module+"/") }

func qualifiedName(object types.Object) string {
	return relativePath(object.Pkg()) + "." + object.Name()
}

func (s *surface) declare(objects []types.Object) error {
	for _, object := range objects {
		s.declared[qualifiedName(object)] = true
	}
	for _, object := range objects {
		generic, ok := object.Type().(interface{ TypeParams() *types.TypeParamList })
		_, isVariable := object.(*types.Var)
		if ok && !isVariable && generic.TypeParams().Len() > 0 {
			return fmt.Errorf("%s is generic, which this check cannot compare", qualifiedName(object))
		}
		s.pkg.Scope().Insert(s.copyObject(object))
	}
	return nil
}

func (s *surface) copyObject(object types.Object) types.Object {
	name, t := exportedPrefix+qualifiedName(object), s.copyType(object.Type())
	switch object := object.(type) {
	case *types.Const:
		return types.NewConst(token.NoPos, s.pkg, name, t, object.Val())
	case *types.Func:
		return types.NewFunc(token.NoPos, s.pkg, name, t.(*types.Signature))
	case *types.TypeName:
		if object.IsAlias() {
			return types.NewTypeName(token.NoPos, s.pkg, name, t)
		}
		return t.(*types.Named).Obj()
	}
	return types.NewVar(token.NoPos, s.pkg, name, t)
}

// copyType returns t with each of the module's named types replaced by its copy.
func (s *surface) copyType(t types.Type) types.Type {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		return s.copyNamed(t)
	case *types.Pointer:
		return types.NewPointer(s.copyType(t.Elem()))
	case *types.Slice:
		return types.NewSlice(s.copyType(t.Elem()))
	case *types.Array:
		return types.NewArray(s.copyType(t.Elem()), t.Len())
	case *types.Map:
		return types.NewMap(s.copyType(t.Key()), s.copyType(t.Elem()))
	case *types.Chan:
		return types.NewChan(t.Dir(), s.copyType(t.Elem()))
	case *types.Signature:
		return s.copySignature(t, nil)
	case *types.Struct:
		var fields []*types.Var
		var tags []string
		for i := range t.NumFields() {
			field := t.Field(i)
			fields = append(fields, types.NewField(token.NoPos, s.pkg, field.Name(), s.copyType(field.Type()), field.Embedded()))
			tags = append(tags, t.Tag(i))
		}
		return types.NewStruct(fields, tags)
	case *types.Interface:
		var methods []*types.Func
		for method := range t.Methods() {
			methods = append(methods, s.copyMethod(method, nil))
		}
		return types.NewInterfaceType(methods, nil).Complete()
	default:
		return t
	}
}

func (s *surface) copyNamed(t *types.Named) types.Type {
	if pkg := t.Obj().Pkg(); pkg == nil || !strings.HasPrefix(pkg.Path(), module+"/") {
		return t
	}
	name := types.TypeString(t, relativePath)
	if copied := s.copies[name]; copied != nil {
		return copied
	}
	copiedName := name
	if s.declared[name] {
		copiedName = exportedPrefix + name
	}
	copied := types.NewNamed(types.NewTypeName(token.NoPos, s.pkg, copiedName, nil), nil, nil)
	s.copies[name] = copied
	copied.SetUnderlying(s.copyType(t.Underlying()))
	for method := range t.Methods() {
		var receiver types.Type = copied
		if _, ok := types.Unalias(method.Signature().Recv().Type()).(*types.Pointer); ok {
			receiver = types.NewPointer(copied)
		}
		copied.AddMethod(s.copyMethod(method, types.NewParam(token.NoPos, s.pkg, "", receiver)))
	}
	return copied
}

func (s *surface) copyMethod(method *types.Func, receiver *types.Var) *types.Func {
	return types.NewFunc(token.NoPos, s.pkg, method.Name(), s.copySignature(method.Signature(), receiver))
}

func (s *surface) copySignature(t *types.Signature, receiver *types.Var) *types.Signature {
	return types.NewSignatureType(receiver, nil, nil, s.copyTuple(t.Params()), s.copyTuple(t.Results()), t.Variadic())
}

func (s *surface) copyTuple(t *types.Tuple) *types.Tuple {
	var copied []*types.Var
	for v := range t.Variables() {
		copied = append(copied, types.NewParam(token.NoPos, s.pkg, v.Name(), s.copyType(v.Type())))
	}
	return types.NewTuple(copied...)
}

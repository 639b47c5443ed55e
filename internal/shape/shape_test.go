// Package shape holds the source to the rules that no linter checks.
package shape

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const maxMethods = 50

// eachFile parses every Go file of the module.
func eachFile(t *testing.T, visit func(at *token.FileSet, path string, file *ast.File)) {
	t.Helper()
	files := token.NewFileSet()
	err := filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "../.." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case filepath.Ext(path) != ".go":
			return nil
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err == nil {
			visit(files, path, file)
		}
		return err
	})
	if err != nil || files.Base() == 1 {
		t.Fatalf("the source was not read: %v", err)
	}
}

func TestNoTypeHasTooManyMethods(t *testing.T) {
	methods := map[string]int{}
	eachFile(t, func(_ *token.FileSet, path string, file *ast.File) {
		for _, declared := range file.Decls {
			if f, ok := declared.(*ast.FuncDecl); ok && f.Recv != nil {
				methods[filepath.Dir(path)+"."+strings.TrimPrefix(types.ExprString(f.Recv.List[0].Type), "*")]++
			}
		}
	})
	for name, count := range methods {
		if count > maxMethods {
			t.Errorf("%s has %d methods, which is more than one job", name, count)
		}
	}
}

func TestAnInitialiserServesItsCondition(t *testing.T) {
	eachFile(t, func(at *token.FileSet, _ string, file *ast.File) {
		for node := range ast.Preorder(file) {
			initialiser, conditions := headOf(node)
			if initialiser != nil && !serves(initialiser, conditions) {
				t.Errorf("%s: the condition reads nothing that the initialiser sets; give that a line of its own", at.Position(node.Pos()))
			}
		}
	})
}

// headOf takes an if or a switch apart.
func headOf(node ast.Node) (initialiser ast.Stmt, conditions []ast.Expr) {
	switch s := node.(type) {
	case *ast.IfStmt:
		return s.Init, []ast.Expr{s.Cond}
	case *ast.SwitchStmt:
		if s.Tag != nil {
			return s.Init, []ast.Expr{s.Tag}
		}
		for _, clause := range s.Body.List {
			conditions = append(conditions, clause.(*ast.CaseClause).List...)
		}
		return s.Init, conditions
	}
	return nil, nil
}

// serves reports whether the conditions read something that the initialiser sets, and it sets nothing else on the side.
func serves(initialiser ast.Stmt, conditions []ast.Expr) bool {
	read := map[string]bool{}
	for _, condition := range conditions {
		for node := range ast.Preorder(condition) {
			if e, ok := node.(ast.Expr); ok {
				read[types.ExprString(e)] = true
			}
		}
	}
	isRead := func(e ast.Expr) bool { return read[types.ExprString(e)] }
	switch s := initialiser.(type) {
	case *ast.IncDecStmt:
		return isRead(s.X)
	case *ast.AssignStmt:
		setsSeveral := s.Tok != token.DEFINE && len(s.Rhs) > 1
		if setsSeveral {
			return !slices.ContainsFunc(s.Lhs, func(e ast.Expr) bool { return !isRead(e) })
		}
		return slices.ContainsFunc(s.Lhs, isRead)
	}
	return false
}

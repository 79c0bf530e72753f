// Run: go run evals/symbols/oracles/go_calls.go DIRECTORY > ORACLE_FILE
//
// Writes the methods and calls of the Go module in DIRECTORY, as go/types resolves them, in the format of
// reference_accuracy.py. Dependencies are not loaded: a call that needs one is unresolved. Files that build
// constraints exclude on this platform are left out.
package main

import (
	"encoding/json"
	"go/ast"
	"go/build"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"log"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

type loader struct {
	root, modulePath string
	fileSet          *token.FileSet
	standard         types.Importer
	packages         map[string]*types.Package
	info             *types.Info
	files            []*ast.File
}

// Import type-checks a package of the module together with its internal tests.
func (l *loader) Import(importPath string) (*types.Package, error) {
	if importPath != l.modulePath && !strings.HasPrefix(importPath, l.modulePath+"/") {
		if strings.Contains(strings.Split(importPath, "/")[0], ".") {
			return nil, fs.ErrNotExist
		}
		return l.standard.Import(importPath)
	}
	if l.packages[importPath] == nil {
		description := l.describePackage(importPath)
		l.checkFiles(importPath, description.Dir, append(description.GoFiles, description.TestGoFiles...))
	}
	return l.packages[importPath], nil
}

func (l *loader) describePackage(importPath string) *build.Package {
	description, _ := build.ImportDir(filepath.Join(l.root, strings.TrimPrefix(importPath, l.modulePath)), 0)
	return description
}

func (l *loader) checkFiles(importPath, directory string, names []string) {
	var files []*ast.File
	for _, name := range names {
		if file, err := parser.ParseFile(l.fileSet, filepath.Join(directory, name), nil, 0); err == nil {
			files = append(files, file)
		}
	}
	l.files = append(l.files, files...)
	l.packages[importPath] = types.NewPackage(importPath, "")
	config := &types.Config{Importer: l, Error: func(error) {}}
	_ = types.NewChecker(config, l.fileSet, l.packages[importPath], l.info).Files(files)
}

func (l *loader) getLocation(position token.Pos) (string, int) {
	location := l.fileSet.PositionFor(position, false)
	relativePath, _ := filepath.Rel(l.root, location.Filename)
	return filepath.ToSlash(relativePath), location.Line
}

// getID is shared by the instantiations of a generic method.
func (l *loader) getID(object types.Object) string {
	return object.Name() + "@" + l.fileSet.Position(object.Pos()).String()
}

// findRelatedMethods returns the interface methods that method implements, for its own type or one that embeds it.
func (l *loader) findRelatedMethods(method *types.Func, namedTypes []types.Type, interfaces []*types.Interface) []string {
	related := []string{}
	for _, namedType := range namedTypes {
		if !types.IsInterface(namedType) {
			namedType = types.NewPointer(namedType)
		}
		member, _, _ := types.LookupFieldOrMethod(namedType, false, method.Pkg(), method.Name())
		if member == nil || member.Pos() != method.Pos() {
			continue
		}
		for _, candidate := range interfaces {
			for other := range candidate.Methods() {
				if other.Name() == method.Name() && types.Implements(namedType, candidate) {
					related = append(related, l.getID(other))
				}
			}
		}
	}
	return related
}

func (l *loader) writeMethods(encoder *json.Encoder) {
	var namedTypes []types.Type
	var interfaces []*types.Interface
	isSeen := map[types.Type]bool{}
	for _, value := range l.info.Types {
		if candidate, ok := value.Type.Underlying().(*types.Interface); ok && !isSeen[candidate] {
			isSeen[candidate] = true
			interfaces = append(interfaces, candidate)
		}
	}
	for _, object := range l.info.Defs {
		if typeName, ok := object.(*types.TypeName); ok {
			namedTypes = append(namedTypes, typeName.Type())
		}
	}
	for _, object := range l.info.Defs {
		if method, ok := object.(*types.Func); ok && method.Signature().Recv() != nil {
			file, line := l.getLocation(method.Pos())
			encoder.Encode(map[string]any{
				"method": l.getID(method), "name": method.Name(), "file": file, "line": line,
				"related": l.findRelatedMethods(method, namedTypes, interfaces),
			})
		}
	}
}

func getCalleeName(callee ast.Expr) *ast.Ident {
	switch expression := ast.Unparen(callee).(type) {
	case *ast.Ident:
		return expression
	case *ast.SelectorExpr:
		return expression.Sel
	case *ast.IndexExpr:
		return getCalleeName(expression.X)
	case *ast.IndexListExpr:
		return getCalleeName(expression.X)
	}
	return nil
}

func (l *loader) writeCalls(encoder *json.Encoder) {
	for _, file := range l.files {
		for node := range ast.Preorder(file) {
			call, ok := node.(*ast.CallExpr)
			if !ok || getCalleeName(call.Fun) == nil {
				continue
			}
			name := getCalleeName(call.Fun)
			targets := []string{}
			if object := l.info.Uses[name]; object != nil {
				targets = append(targets, l.getID(object))
			}
			file, line := l.getLocation(name.Pos())
			encoder.Encode(map[string]any{"call": name.Name, "file": file, "line": line, "targets": targets})
		}
	}
}

func main() {
	root, _ := filepath.Abs(os.Args[1])
	manifest, err := os.ReadFile(filepath.Join(root, "go.mod"))
	if err != nil {
		log.Fatal(err)
	}
	fileSet := token.NewFileSet()
	l := &loader{
		root:       root,
		modulePath: string(regexp.MustCompile(`(?m)^module\s+(\S+)`).FindSubmatch(manifest)[1]),
		fileSet:    fileSet,
		standard:   importer.ForCompiler(fileSet, "source", nil),
		packages:   map[string]*types.Package{},
		info: &types.Info{
			Types: map[ast.Expr]types.TypeAndValue{},
			Defs:  map[*ast.Ident]types.Object{},
			Uses:  map[*ast.Ident]types.Object{},
		},
	}
	fs.WalkDir(os.DirFS(root), ".", func(directory string, entry fs.DirEntry, _ error) error {
		if entry.Name() == "testdata" || entry.Name() == "vendor" {
			return fs.SkipDir
		}
		if entry.IsDir() {
			importPath := path.Join(l.modulePath, directory)
			l.Import(importPath)
			description := l.describePackage(importPath)
			l.checkFiles(importPath+"_test", description.Dir, description.XTestGoFiles)
		}
		return nil
	})
	encoder := json.NewEncoder(os.Stdout)
	l.writeMethods(encoder)
	l.writeCalls(encoder)
}

// Lists the methods and calls of a C# project as Roslyn resolves them. It needs only a .NET SDK:
//
//   ROSLYN=$(echo $DOTNET_ROOT/sdk/*/Roslyn/bincore); RUNTIME=$(echo $DOTNET_ROOT/shared/Microsoft.NETCore.App/*)
//   cp $ROSLYN/Microsoft.CodeAnalysis*.dll . && cp $ROSLYN/csc.runtimeconfig.json oracle.runtimeconfig.json
//   dotnet $ROSLYN/csc.dll -out:oracle.dll RoslynOracle.cs $(printf -- '-r:%s ' $RUNTIME/System.*.dll Microsoft.*.dll)
//   dotnet oracle.dll DIRECTORY > ORACLE_FILE
//
// All files form one compilation without packages, so calls that involve a package are unresolved.

using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Text.Json;
using System.Text.RegularExpressions;
using Microsoft.CodeAnalysis;
using Microsoft.CodeAnalysis.CSharp;
using Microsoft.CodeAnalysis.CSharp.Syntax;

var root = Path.GetFullPath(args[0]);
var options = new CSharpParseOptions(LanguageVersion.Preview);
var trees = Directory.GetFiles(root, "*.cs", SearchOption.AllDirectories)
    .Select(path => CSharpSyntaxTree.ParseText(File.ReadAllText(path), options, Path.GetRelativePath(root, path)))
    .ToList();
var implicitUsings = "System System.IO System.Linq System.Collections.Generic System.Threading System.Threading.Tasks"
    .Split()
    .Select(name => $"global using {name};");
var compilation = CSharpCompilation.Create(
    "project",
    trees.Append(CSharpSyntaxTree.ParseText(string.Concat(implicitUsings), options)),
    Directory.GetFiles(Path.GetDirectoryName(typeof(object).Assembly.Location), "System*.dll")
        .Select(path => MetadataReference.CreateFromFile(path)));

foreach (var tree in trees)
{
    var model = compilation.GetSemanticModel(tree);
    var file = tree.FilePath;
    foreach (var declaration in tree.GetRoot().DescendantNodes().OfType<MethodDeclarationSyntax>())
    {
        var method = model.GetDeclaredSymbol(declaration);
        var line = GetLineNumber(tree, declaration.Identifier.SpanStart);
        var related = FindRelatedMethods(method).Select(GetId).Distinct();
        WriteRecord(new { method = GetId(method), name = declaration.Identifier.ValueText, file, line, related });
    }
    foreach (var name in tree.GetRoot().DescendantNodes().OfType<SimpleNameSyntax>())
    {
        var information = model.GetSymbolInfo(name);
        var symbols = information.Symbol is null ? information.CandidateSymbols.ToArray() : [information.Symbol];
        if (!symbols.All(symbol => symbol is IMethodSymbol))
            continue;
        var targets = information.Symbol is IMethodSymbol method ? new[] { GetId(method) } : [];
        WriteRecord(new { call = name.Identifier.ValueText, file, line = GetLineNumber(tree, name.SpanStart), targets });
    }
    // Calls in an inactive `#if` branch are unresolved.
    foreach (var trivia in tree.GetRoot().DescendantTrivia().Where(trivia => trivia.IsKind(SyntaxKind.DisabledTextTrivia)))
    {
        foreach (Match word in Regex.Matches(trivia.ToString(), @"\w+"))
        {
            var line = GetLineNumber(tree, trivia.SpanStart + word.Index);
            WriteRecord(new { call = word.Value, file, line, targets = Array.Empty<string>() });
        }
    }
}

static void WriteRecord(object record) => Console.WriteLine(JsonSerializer.Serialize(record));

static int GetLineNumber(SyntaxTree tree, int offset) => tree.GetText().Lines.IndexOf(offset) + 1;

static string GetId(IMethodSymbol method) =>
    $"{method.ContainingType?.OriginalDefinition.ToDisplayString()}.{method.Name.Split('.')[^1]}";

static IEnumerable<IMethodSymbol> FindRelatedMethods(IMethodSymbol method)
{
    for (var overridden = method.OverriddenMethod; overridden is not null; overridden = overridden.OverriddenMethod)
        yield return overridden;
    var interfaceMethods = method.ContainingType.AllInterfaces.SelectMany(type => type.GetMembers(method.Name.Split('.')[^1]));
    foreach (var interfaceMethod in interfaceMethods.OfType<IMethodSymbol>())
        yield return interfaceMethod;
}

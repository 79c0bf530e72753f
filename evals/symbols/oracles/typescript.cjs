// The TypeScript compiler's resolution of method calls, in the format of evals.symbols.reference_accuracy:
//
//     npm install --prefix /tmp/oracle typescript@5
//     NODE_PATH=/tmp/oracle/node_modules node evals/symbols/oracles/typescript.cjs DIRECTORY > ORACLE_FILE
//
// Every TypeScript file below DIRECTORY is compiled, with the options of DIRECTORY/tsconfig.json if there is one.
// A method of an object literal is related to the member of the type that its context expects.

const path = require("node:path");
const ts = require("typescript");

const root = path.resolve(process.argv[2]);
const configPath = path.join(root, "tsconfig.json");
const config = ts.sys.fileExists(configPath) ? ts.readConfigFile(configPath, ts.sys.readFile).config : {};
const { options } = ts.parseJsonConfigFileContent(config, ts.sys, root);
const fileNames = ts.sys.readDirectory(root, [".ts", ".tsx", ".mts", ".cts"], ["**/node_modules"]);
const program = ts.createProgram(fileNames, { jsx: ts.JsxEmit.Preserve, ...options, noEmit: true });
const checker = program.getTypeChecker();

function getLocation(node) {
  const file = node.getSourceFile();
  return {
    file: path.relative(root, file.fileName),
    line: file.getLineAndCharacterOfPosition(node.getStart()).line + 1,
  };
}

// Overloads and merged declarations share the ID of the first one.
function getDeclarationId(declaration) {
  const first = declaration.symbol?.declarations?.[0] ?? declaration;
  return `${getLocation(first).file}:${first.pos}`;
}

function getSymbolIds(symbol) {
  if (symbol && symbol.flags & ts.SymbolFlags.Alias) symbol = checker.getAliasedSymbol(symbol);
  return [...new Set((symbol?.declarations ?? []).map(getDeclarationId))];
}

function getMemberIds(type, name) {
  const types = type.isUnion() ? type.types : [type];
  return types.flatMap((option) => getSymbolIds(checker.getPropertyOfType(option, name)));
}

function getRelatedIds(owner, name, isStatic, visited = new Set()) {
  if (visited.has(owner)) return [];
  visited.add(owner);
  if (ts.isObjectLiteralExpression(owner)) {
    const expectedType = checker.getContextualType(owner);
    return expectedType ? getMemberIds(expectedType, name) : [];
  }
  const baseNodes = (owner.heritageClauses ?? []).flatMap((clause) => [...clause.types]);
  return baseNodes.flatMap((baseNode) => {
    const baseType = checker.getTypeAtLocation(isStatic ? baseNode.expression : baseNode);
    const declarations = baseType.symbol?.declarations ?? [];
    return [
      ...getMemberIds(baseType, name),
      ...declarations.flatMap((declaration) => getRelatedIds(declaration, name, isStatic, visited)),
    ];
  });
}

function printRecord(record) {
  console.log(JSON.stringify(record));
}

function printMethod(node) {
  const isStatic = Boolean(ts.getCombinedModifierFlags(node) & ts.ModifierFlags.Static);
  const id = getDeclarationId(node);
  const related = getRelatedIds(node.parent, node.name.text, isStatic).filter((other) => other !== id);
  printRecord({ method: id, name: node.name.text, ...getLocation(node.name), related });
}

function printCall(callee) {
  while (ts.isNonNullExpression(callee) || ts.isParenthesizedExpression(callee)) callee = callee.expression;
  let nameNode = callee;
  if (ts.isPropertyAccessExpression(callee)) {
    nameNode = callee.name;
    if (nameNode.text === "call" || nameNode.text === "apply") printCall(callee.expression);
  } else if (ts.isElementAccessExpression(callee)) {
    nameNode = callee.argumentExpression;
  }
  if (!ts.isMemberName(nameNode) && !ts.isStringLiteral(nameNode)) return;
  let symbol = checker.getSymbolAtLocation(nameNode);
  const declaration = symbol?.valueDeclaration;
  if (declaration && ts.isBindingElement(declaration) && !declaration.propertyName) {
    // After `const { save } = store`, `save()` calls the member.
    symbol = checker.getPropertyOfType(checker.getTypeAtLocation(declaration.parent), nameNode.text);
  }
  printRecord({ call: nameNode.text, ...getLocation(nameNode), targets: getSymbolIds(symbol) });
}

function visitNode(node) {
  const isFunctionProperty =
    (ts.isPropertyDeclaration(node) || ts.isPropertyAssignment(node)) && ts.isFunctionLike(node.initializer);
  const isMethod = ts.isMethodDeclaration(node) || ts.isMethodSignature(node) || isFunctionProperty;
  if (isMethod && ts.isMemberName(node.name)) printMethod(node);
  if (ts.isCallExpression(node)) printCall(node.expression);
  if (ts.isTaggedTemplateExpression(node)) printCall(node.tag);
  ts.forEachChild(node, visitNode);
}

for (const fileName of fileNames) visitNode(program.getSourceFile(fileName));

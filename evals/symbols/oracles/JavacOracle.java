// javac's resolution of method calls, in the format of evals.symbols.reference_accuracy. It needs a JDK, 17 or later:
//
//     java evals/symbols/oracles/JavacOracle.java DIRECTORY [CLASSPATH] > ORACLE_FILE
//
// All Java files below DIRECTORY are compiled together, and errors are ignored. A call is unresolved if it depends on a
// library that is not in CLASSPATH. A method reference counts as a call. Constructors are left out.

import com.sun.source.tree.*;
import com.sun.source.util.*;
import java.io.*;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.util.*;
import java.util.regex.*;
import java.util.stream.*;
import javax.lang.model.element.*;
import javax.lang.model.type.*;
import javax.lang.model.util.*;
import javax.tools.*;

public class JavacOracle extends TreePathScanner<Void, Void> {
  private final JavacTask task;
  private final Trees trees;
  private final CompilationUnitTree unit;
  private final String relativePath;
  private final CharSequence source;
  private final PrintWriter output;

  JavacOracle(JavacTask task, CompilationUnitTree unit, Path root, PrintWriter output) throws IOException {
    this.task = task;
    this.trees = Trees.instance(task);
    this.unit = unit;
    this.relativePath = root.relativize(Path.of(unit.getSourceFile().toUri())).toString().replace('\\', '/');
    this.source = unit.getSourceFile().getCharContent(true);
    this.output = output;
  }

  public static void main(String[] arguments) throws IOException {
    Path root = Path.of(arguments[0]).toRealPath();
    List<Path> paths;
    try (Stream<Path> files = Files.walk(root)) {
      paths = files.filter(path -> path.toString().endsWith(".java") && !path.endsWith("module-info.java")).toList();
    }
    String classpath = arguments.length > 1 ? arguments[1] : "";
    List<String> options = List.of("-proc:none", "-XDshould-stop.ifError=FLOW", "-classpath", classpath);
    JavaCompiler compiler = ToolProvider.getSystemJavaCompiler();
    StandardJavaFileManager fileManager = compiler.getStandardFileManager(null, null, StandardCharsets.UTF_8);
    JavacTask task = (JavacTask) compiler.getTask(
        null, fileManager, diagnostic -> {}, options, null, fileManager.getJavaFileObjectsFromPaths(paths));
    Iterable<? extends CompilationUnitTree> units = task.parse();
    task.analyze();
    try (PrintWriter output = new PrintWriter(System.out, false, StandardCharsets.UTF_8)) {
      for (CompilationUnitTree unit : units) {
        new JavacOracle(task, unit, root, output).scan(unit, null);
      }
    }
  }

  @Override
  public Void visitMethod(MethodTree tree, Void unused) {
    if (tree.getReturnType() != null && trees.getElement(getCurrentPath()) instanceof ExecutableElement method) {
      int typeEnd = getEndOffset(tree.getReturnType());
      Matcher name = Pattern.compile(Pattern.quote(tree.getName().toString()) + "\\s*\\(").matcher(source);
      if (typeEnd >= 0 && name.find(typeEnd)) {
        Set<String> related = new TreeSet<>();
        collectOverridden(method, method.getEnclosingElement().asType(), related);
        output.printf("{\"method\": %s, \"name\": \"%s\", %s, \"related\": %s}%n",
            formatId(method), tree.getName(), formatLocation(name.start()), related);
      }
    }
    return super.visitMethod(tree, unused);
  }

  @Override
  public Void visitMethodInvocation(MethodInvocationTree tree, Void unused) {
    ExpressionTree callee = tree.getMethodSelect();
    Name name = callee instanceof MemberSelectTree select ? select.getIdentifier() : ((IdentifierTree) callee).getName();
    printCall(name.toString(), new TreePath(getCurrentPath(), callee));
    return super.visitMethodInvocation(tree, unused);
  }

  @Override
  public Void visitMemberReference(MemberReferenceTree tree, Void unused) {
    printCall(tree.getName().toString(), getCurrentPath());
    return super.visitMemberReference(tree, unused);
  }

  private void printCall(String name, TreePath callee) {
    int endOffset = getEndOffset(callee.getLeaf());
    if (endOffset >= 0 && !Set.of("this", "super", "<init>").contains(name)) {
      Element element = trees.getElement(callee);
      boolean isResolved = element instanceof ExecutableElement && element.getEnclosingElement() instanceof TypeElement;
      String target = isResolved ? formatId((ExecutableElement) element) : "";
      output.printf("{\"call\": \"%s\", %s, \"targets\": [%s]}%n", name, formatLocation(endOffset - 1), target);
    }
  }

  /** Adds the methods in the supertypes of {@code type} that {@code method} overrides to {@code ids}. */
  private void collectOverridden(ExecutableElement method, TypeMirror type, Set<String> ids) {
    if (type.getKind() != TypeKind.DECLARED) {
      return;
    }
    for (TypeMirror supertype : task.getTypes().directSupertypes(type)) {
      for (Element member : task.getTypes().asElement(supertype).getEnclosedElements()) {
        if (member instanceof ExecutableElement other
            && task.getElements().overrides(method, other, (TypeElement) method.getEnclosingElement())) {
          ids.add(formatId(other));
        }
      }
      collectOverridden(method, supertype, ids);
    }
  }

  private int getEndOffset(Tree tree) {
    return (int) trees.getSourcePositions().getEndPosition(unit, tree);
  }

  private String formatId(ExecutableElement method) {
    Name owner = task.getElements().getBinaryName((TypeElement) method.getEnclosingElement());
    return "\"" + owner + "#" + method.getSimpleName() + "\"";
  }

  private String formatLocation(int offset) {
    return "\"file\": \"" + relativePath + "\", \"line\": " + unit.getLineMap().getLineNumber(offset);
  }
}

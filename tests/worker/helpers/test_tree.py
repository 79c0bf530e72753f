def test_tree_leads_with_source_and_folds_chains_and_prefixes(open_session):
    paths = [".github/scripts/release.py", "dist/bundle.js", "docs/index.md", "README.md"]
    paths += [f"shop/src/main/java/com/example/demo/{name}.java" for name in ("Cart", "Item", "Order", "Price")]
    paths += [f"api-tests/case{number}.py" for number in range(70)]
    paths += [f"plugins/shop-plugin-{name}/plugin.conf" for name in ("mail", "pay", "search", "tax")]
    paths += ["plugins/loader.py"]
    session = open_session(dict.fromkeys(paths, "x\n"))
    text = session.run("tree()")
    assert text.startswith("./ (83)\n shop/src/main/java/com/example/demo/ (4)\n  {Cart,Item,Order,Price}.java\n")
    assert "shop-plugin-{mail/ (1), pay/ (1), search/ (1), tax/ (1)}" in text
    offsets = [text.index(name) for name in ("plugins/", "api-tests/", "docs/", ".github/", "dist/")]
    assert offsets == sorted(offsets)
    assert "Cart" not in session.run("tree(max_depth=1)")
    assert "case69" in session.run("tree('api-tests')")


def test_tree_of_many_directories_fits_and_counts_the_rest(open_session):
    session = open_session({f"package{number}/module{part}.py": "" for number in range(300) for part in range(2)})
    text = session.run("tree()")
    shown_count = text.count("/ (2)")
    assert len(text) <= 2500
    assert f"+{300 - shown_count} directories" in text

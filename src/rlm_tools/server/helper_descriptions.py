"""Generated from the declarations of the helpers by `python -m tests.server.test_helper_descriptions`."""

CORE_HELPERS = [
    "read_file(path=,start=,end=,numbered=)",
    "grep(pattern,path=,ignore_case=,literal=,context=) regex",
    "search(query,path=,k=) plain words, ranked",
    "tree(path=,max_depth=)",
    "outline(path=,depth=) definitions in a file, or a map of a directory",
    "find_definition(name,path=) name may be dotted",
    "read_symbol(name,path=) its source",
    "find_references(name,path=,kind=)",
    "find_subclasses(name,path=)",
    "git_log(path=,n=,ref=,since=,pickaxe=)",
]

OTHER_HELPER_NAMES = [
    "read_files",
    "glob_files",
    "chunk",
    "grep_summary",
    "grep_read",
    "find_pattern",
    "imports",
    "importers",
    "git_diff",
    "git_blame",
    "git_show",
    "llm_query",
    "llm_query_batched",
    "rlm_query",
    "cite",
    "evidence",
    "save_session",
    "load_session",
    "more",
    "help",
    "usage",
]

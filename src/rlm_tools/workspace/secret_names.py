"""File names that conventionally hold credentials. All comparisons are in lower case."""

import enum
import re

HOME_CREDENTIAL_DIRECTORIES = (
    *(".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker", ".password-store", ".oci", ".mozilla", ".thunderbird"),
    *(".config/gcloud", ".config/gh", ".config/op", ".config/sops", ".local/share/keyrings"),
    *(".config/google-chrome", ".config/chromium", ".config/BraveSoftware", ".config/microsoft-edge"),
    *("Library/Keychains", "Library/Cookies", "Library/Safari"),
    *(f"Library/Application Support/{name}" for name in ("Google", "Firefox", "BraveSoftware", "Microsoft Edge")),
    *(f"AppData/Roaming/{name}" for name in ("gcloud", "GitHub CLI", "gnupg", "Mozilla", "Microsoft/Credentials")),
    *(f"AppData/Local/{name}" for name in ("Google", "BraveSoftware", "Microsoft/Edge", "Microsoft/Credentials")),
)
"""Relative to the home directory."""
SECRET_DIRECTORIES = frozenset({".git", ".ssh", ".gnupg", ".secrets", ".password-store"})
"""All files below a directory with one of these names are secret."""


class NameClass(enum.Enum):
    ORDINARY = enum.auto()
    SECRET = enum.auto()
    SECRET_IF_CREDENTIAL = enum.auto()
    """A configuration file that often holds no credential. `contains_credential` decides."""


_SECRET_NAMES = frozenset(
    {
        *(".git", ".git-credentials", ".gitcookies", ".netrc", "_netrc", ".authinfo", ".htpasswd", "htpasswd"),
        *(".htdigest", ".npmrc", ".pypirc", ".pgpass", "pgpass.conf", ".pg_service.conf", ".my.cnf", ".mylogin.cnf"),
        *(".dockercfg", ".dockerconfigjson", ".s3cfg", ".boto", ".passwd-s3fs", "rclone.conf", ".rclone.conf"),
        *(".vault-token", ".vault_pass", ".vault_pass.txt", ".vault-pass", ".vault_password", ".vault-password"),
        *("vault_pass.txt", "vault-pass.txt", "vault_password.txt", "vault-password.txt", ".erlang.cookie"),
        *(".terraformrc", "terraform.rc", "credentials.tfrc.json", ".databrickscfg", ".sentryclirc", ".ftpconfig"),
        *(".smbcredentials", ".msmtprc", ".fetchmailrc", ".secret", ".secrets", ".token", ".credentials"),
        *("kubeconfig", "kubeconfig.yaml", "kubeconfig.yml", "kubeconfig.json", "kube_config", "talosconfig"),
        *("credentials.json", ".credentials.json", "credentials.csv", "credentials.toml", "oauth_creds.json"),
        *("application_default_credentials.json", "accesstokens.json", "msal_token_cache.json", "kaggle.json"),
        *("service-account.json", "service_account.json", "serviceaccount.json", "serviceaccountkey.json"),
        *("service-account-key.json", "token.pickle", "local.settings.json", "key.properties", "keystore.properties"),
        *("secring.gpg", "logins.json", "key3.db", "key4.db", "wallet.dat", ".bash_history", ".zsh_history"),
        *(".python_history", ".psql_history", ".mysql_history", ".node_repl_history", ".rediscli_history"),
    }
)
_SECRET_SUFFIXES = (
    *(".env", ".key", ".p8", ".p12", ".pfx", ".jks", ".jceks", ".keystore", ".ppk", ".kdbx", ".keytab", ".keychain"),
    *(".keychain-db", ".tfstate", ".kubeconfig", ".htpasswd", ".secret", ".publishsettings", "accesskeys.csv"),
)
_SECRET_NAME_PATTERN = re.compile(
    r"\.env(?:rc)?(?:[._-].*)?|\.dev\.vars(?:\..*)?|.+\.env\.(?:local|dev|development|staging|prod|production)"
    r"|id_(?:rsa|dsa|ecdsa|ed25519)(?:_sk)?|client_secrets?(?:_.*)?\.json"
    r"|\.?secrets(?:\.[\w-]+)?\.(?:ya?ml|json|toml|ini|properties|txt|tfvars)|terraform\.tfvars(?:\.json)?"
)
_DOCKER_SECRET_NAME = re.compile(r"[\w-]*(?:password|passwd|token|secret|key)(?:\.txt)?")
SECRET_NAMES_BY_DIRECTORY = {
    ".aws": ("credentials", "config"),
    ".kube": ("config",),
    ".docker": ("config.json",),
    ".gem": ("credentials",),
    ".cargo": ("credentials",),
    ".m2": ("settings-security.xml",),
    ".codex": ("auth.json",),
    ".composer": ("auth.json",),
    "opencode": ("auth.json",),
    "gh": ("hosts.yml",),
    "gcloud": ("credentials.db", "access_tokens.db"),
    "huggingface": ("token", "stored_tokens"),
}
_CONFIG_NAMES = frozenset(
    {
        *(".yarnrc", ".yarnrc.yml", "bunfig.toml", "pip.conf", "pip.ini", ".condarc", "nuget.config", "auth.json"),
        *("gradle.properties", "local.properties", "sentry.properties", "wp-config.php", "token.json", "sftp.json"),
        *("credentials", "credentials.yml", "credentials.yaml", "credentials.ini", "credentials.xml", ".flaskenv"),
    }
)
_CONFIG_NAME_PATTERN = re.compile(r"secret\.(?:ya?ml|json|txt)|.+\.tfvars(?:\.json)?")
_CONFIG_NAMES_BY_DIRECTORY = {".m2": ("settings.xml",), ".bundle": ("config",), "config": ("database.yml",)}

_BACKUP_SUFFIX = re.compile(
    r"(?:~|#|[ ._-](?:bak|bkp|backup|old|orig|save|saved|copy|tmp|sw[a-p]|\(\d+\)|~?\d[\d_.-]{0,24}~?))$"
)
_MAX_BACKUP_SUFFIXES = 4
_TEMPLATE = re.compile(
    r"(?:^|[._-])(?:example|sample|template|tmpl|tpl|dist|default|schema|skel|j2|jinja2?|erb)s?(?:$|[._-])"
)
# `.env.dist.local` overrides the template with real values.
_LOCAL_OVERRIDE = re.compile(r"(?:example|sample|template|dist|default)s?[._-]local$")
_NEVER_TEMPLATE_SUFFIXES = (".tfstate", ".key", ".keystore", ".p12", ".jks", ".kubeconfig")  # As in `default.key`.
_MANIFEST_DIRECTORIES = ("templates", "workflows", "tasks")  # Helm, GitHub Actions and Ansible.
_PUBLIC_SUFFIXES = (".d.ts", ".md", ".rst", ".pub", ".pub.key", "public.key", "pubkey.key")

# No pattern above matches a name with one of these extensions, unless it starts with a dot. Most files have one.
_SOURCE_EXTENSIONS = frozenset(
    {"c", "h", "cc", "cpp", "hpp", "s", "py", "pyc", "js", "jsx", "ts", "tsx", "go", "rs", "java", "kt", "cs", "rb"}
    | {"swift", "html", "css", "md", "rst", "po", "mo", "png", "svg", "dts", "dtsi", "o"}
)

_CREDENTIAL_ASSIGNMENT = re.compile(
    r"""(?:passw(?:or)?d|passphrase|token|secret|credentials?|_auth|authident|oauth|(?:api|access|auth|private|secret)[_.-]?key)
    [\w.-]{0,40}["']?[ \t]*(?:[:=>]|,(?=[ \t]*["'])|[ \t](?=")|value=)[ \t]*["']?
    (?!(?:true|false|null|none|nil)\b|getenv|env\()[\w+/!@^-][^\s"']{3}
    |://[^\s/:@]{1,200}:[^\s/@$<{]{1,200}@""",
    re.VERBOSE | re.IGNORECASE,
)


def classify_name(name: str, directory_name: str = "") -> NameClass:
    """Classify the file `name` in a directory called `directory_name`. A backup is classified as its original."""
    if is_source_name(name):
        return NameClass.ORDINARY
    name, directory_name = name.lower(), directory_name.lower()
    for _ in range(_MAX_BACKUP_SUFFIXES + 1):
        if (name_class := _classify_exact_name(name, directory_name)) is not NameClass.ORDINARY:
            return name_class
        if not (suffix := _BACKUP_SUFFIX.search(name)):
            break
        name = name[: suffix.start()]
        if suffix[0] == "#":  # Emacs saves `a` as `#a#`.
            name = name.removeprefix("#")
        elif suffix[0].startswith(".sw") and _classify_exact_name(name, directory_name) is NameClass.ORDINARY:
            name = name.removeprefix(".")  # Vim's swap file for `a` is `.a.swp`.
    return NameClass.ORDINARY


def is_source_name(name: str) -> bool:
    """A fast test that most files pass. Such a name is ordinary."""
    return name.rpartition(".")[2] in _SOURCE_EXTENSIONS and name[0] != "."


def affects_classification(directory_name: str) -> bool:
    """Return whether `classify_name` treats any file differently in a directory called `directory_name`."""
    return directory_name.lower() in (*SECRET_NAMES_BY_DIRECTORY, *_CONFIG_NAMES_BY_DIRECTORY, "secrets")


def is_template(name: str) -> bool:
    name = name.lower()
    return bool(_TEMPLATE.search(name)) and not _LOCAL_OVERRIDE.search(name)


def contains_credential(text: str) -> bool:
    """Return whether `text` assigns a literal value to a name such as "password", or has a URL with a password."""
    return bool(_CREDENTIAL_ASSIGNMENT.search(text))


def _classify_exact_name(name: str, directory_name: str) -> NameClass:
    if name in _SECRET_NAMES or name in SECRET_NAMES_BY_DIRECTORY.get(directory_name, ()):
        return NameClass.SECRET
    if directory_name == "secrets" and _DOCKER_SECRET_NAME.fullmatch(name):
        return NameClass.SECRET
    if name.endswith(_SECRET_SUFFIXES) or _SECRET_NAME_PATTERN.fullmatch(name):
        if name.endswith(_PUBLIC_SUFFIXES) or (is_template(name) and not name.endswith(_NEVER_TEMPLATE_SUFFIXES)):
            return NameClass.ORDINARY
        if name.startswith("secrets.") and directory_name in _MANIFEST_DIRECTORIES:
            return NameClass.SECRET_IF_CREDENTIAL
        return NameClass.SECRET
    if name in _CONFIG_NAMES or name in _CONFIG_NAMES_BY_DIRECTORY.get(directory_name, ()):
        return NameClass.SECRET_IF_CREDENTIAL
    if _CONFIG_NAME_PATTERN.fullmatch(name) and not is_template(name):
        return NameClass.SECRET_IF_CREDENTIAL
    return NameClass.ORDINARY

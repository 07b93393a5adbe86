"""Every setting comes from an AIDE_* variable, and has a safe default. docs/operating.md lists them."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import dj_database_url
import django_stubs_ext
import platformdirs

from aide.config import signin
from aide.config.signin import *  # noqa: F403

django_stubs_ext.monkeypatch()


def env(name: str, default: str = "") -> str:
    return os.environ.get(f"AIDE_{name}", "").strip() or default


def env_list(name: str) -> list[str]:
    return [item.strip().lower() for item in env(name).split(",") if item.strip()]


def _kept_keys(path: Path) -> list[str]:
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):  # mode 0600
            draft.write(secrets.token_urlsafe(48))
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)  # whole or not at all, and the first process wins
    return path.read_text().split()


def _trust(own: Path, bundle: Path) -> None:
    """Every library reads one of these variables, and then trusts nothing else, so the usual roots go in too."""
    import certifi

    try:
        text = Path(certifi.where()).read_bytes() + own.read_bytes()
    except OSError as error:
        raise SystemExit(f"AIDE_CA_FILE: {error.strerror}.") from None
    if not bundle.exists() or bundle.read_bytes() != text:
        (draft := bundle.with_suffix(f".{os.getpid()}")).write_bytes(text)
        draft.replace(bundle)
    os.environ |= dict.fromkeys(("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE"), str(bundle))


HOME = Path(env("HOME") or platformdirs.user_data_dir("fusion-aide")).expanduser().resolve()
HOME.mkdir(mode=0o700, parents=True, exist_ok=True)
_package = Path(__file__).resolve().parent.parent
ASSETS = _package if (_package / "templates").is_dir() else _package.parent  # a wheel, or a checkout

DEBUG = False
SECRET_KEY, *SECRET_KEY_FALLBACKS = [env("SECRET_KEY")] if env("SECRET_KEY") else _kept_keys(HOME / "secret.key")
SECRET_KEY_FALLBACKS += env("OLD_SECRET_KEYS").split()
ADDRESS_FILE = HOME / "address"  # where `aide up` last listened
_address = ADDRESS_FILE.read_text() if ADDRESS_FILE.exists() else ""
PUBLIC_URL = env("PUBLIC_URL", _address or "http://127.0.0.1:8000").rstrip("/")
CSRF_TRUSTED_ORIGINS, TRUSTED_PROXIES = [PUBLIC_URL] * bool(env("PUBLIC_URL")), env_list("TRUSTED_PROXIES")
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = PUBLIC_URL.startswith("https:")
PROXY_URL, CA_FILE, GRACE_SECONDS = env("PROXY_URL"), env("CA_FILE"), float(env("GRACE_SECONDS", "5"))
# On Lambda, the SQS queue that stands in for every other, and API Gateway's socket.
QUEUE_URL, SOCKET_URL = env("QUEUE_URL"), env("SOCKET_URL")
if PROXY_URL:  # for the libraries that bring a client of their own
    os.environ |= {
        "HTTPS_PROXY": PROXY_URL,
        "NO_PROXY": ",".join(["localhost", "127.0.0.1", *env_list("ALLOWED_NETWORKS")]),
    }
if CA_FILE:
    _trust(Path(CA_FILE), HOME / "trusted.pem")
ALLOWED_HOSTS = [
    "localhost",
    "127.0.0.1",
    "[::1]",
    urlsplit(PUBLIC_URL).hostname or "localhost",
    *env_list("ALLOWED_HOSTS"),
]
ALLOWED_NETWORKS = env_list("ALLOWED_NETWORKS")
ENVIRONMENT_MODELS = {
    "chat": (env("MODEL"), env("MODEL_BASE_URL"), env("MODEL_API_KEY")),
    "embedding": (env("EMBEDDING_MODEL"), env("EMBEDDING_BASE_URL"), env("EMBEDDING_API_KEY")),
}
MODEL_TIMEOUT = float(env("MODEL_TIMEOUT", "60"))
SKILLS_DIR = env("SKILLS_DIR")
LEASE_SECONDS = float(env("LEASE_SECONDS", "20"))
# What a worker does when it is woken on each queue.
QUEUES = dict.fromkeys(("default", "ingest"), "aide.core.jobs.drain")
QUEUES |= dict.fromkeys(("board", "eval"), "aide.runs.board.attend")
QUEUES["runs"] = "aide.runs.lifecycle.recover"
WORKER_QUEUES = env_list("QUEUES") or list(QUEUES)
OTLP_ENDPOINT, OTLP_HEADERS, OTLP_CONTENT = env("OTLP_ENDPOINT"), env("OTLP_HEADERS"), env("OTLP_CONTENT") == "true"
SWEEPS = [
    "aide.runs.lifecycle.recover",
    "aide.runs.board.sweep",
    "aide.core.models.scheduled.sweep",
    "aide.runs.lifecycle.expire",
    "aide.runs.pauses.notify",
    "aide.runs.files.sweep",
    "aide.core.models.records.sweep",
    "aide.core.audit.link_up",
    "aide.runs.sealing.sweep",
    "aide.governance.privacy.sweep",
    "aide.governance.budgets.convert",
    "aide.governance.budgets.warn",
    "aide.observing.alerts.sweep",
    "aide.observing.telemetry.sweep",
    "aide.messaging.answering.sweep",
    "aide.agents.skills.reload",
    "aide.knowledge.vectors.sweep",
    "aide.knowledge.graph.building.sweep",
    "aide.knowledge.graph.forgetting.sweep",
]
MAX_UPLOAD_BYTES = 100 << 20
DATA_UPLOAD_MAX_MEMORY_SIZE = 4 << 20
DATA_UPLOAD_MAX_NUMBER_FILES = 1000

INSTALLED_APPS = [
    *("aide.console", "aide.cli", "unfold.apps.BasicAppConfig", "django.contrib.admin.apps.SimpleAdminConfig"),
    *(f"django.contrib.{app}" for app in ("auth", "contenttypes", "sessions", "messages", "staticfiles")),
    *(f"aide.{app}" for app in ("core", "llm", "runs", "knowledge", "tools", "agents", "workflows")),
    *("aide.publishing", "aide.messaging", "aide.governance", "aide.evals", "aide.observing", *signin.SIGNIN_APPS),
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "servestatic.middleware.ServeStaticMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "aide.core.auth.middleware",
    *signin.SIGNIN_MIDDLEWARE,
]
ROOT_URLCONF, ASGI_APPLICATION = "aide.config.urls", "aide.config.asgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
LANGUAGE_CODE, LANGUAGES = "en", [("en", "English"), ("zh-hans", "简体中文")]
LOCALE_PATHS = [ASSETS / "static/dist/locale"]
TIME_ZONE = "UTC"

DATABASES: dict[str, Any] = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": HOME / "aide.sqlite3",
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON",
        },
    }
}
if env("DATABASE_URL"):
    DATABASES["default"] = dj_database_url.parse(env("DATABASE_URL"), conn_health_checks=True)
    if DATABASES["default"]["ENGINE"] != "django.db.backends.postgresql":
        raise SystemExit("AIDE_DATABASE_URL must be a postgresql:// address.")
    DATABASES["default"].setdefault("OPTIONS", {})["pool"] = {"min_size": 1, "max_size": 20, "timeout": 10}
    DATABASES["default"]["OPTIONS"]["prepare_threshold"] = 5  # see aide.core.db.query

STATIC_URL = "/static/"
STATICFILES_DIRS = [("aide", ASSETS / "static/dist")]
SERVESTATIC_USE_FINDERS = True
STORAGES: dict[str, Any] = {
    "default": {"BACKEND": "django.core.files.storage.FileSystemStorage", "OPTIONS": {"location": HOME / "files"}},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
if STORAGE_URL := env("STORAGE_URL"):
    _bucket, _query = urlsplit(STORAGE_URL), dict(parse_qsl(urlsplit(STORAGE_URL).query))
    if _bucket.scheme != "s3" or not env("SECRET_KEY"):
        raise SystemExit("AIDE_STORAGE_URL must be an s3:// address, and needs AIDE_SECRET_KEY.")
    STORAGES["default"]["BACKEND"] = "storages.backends.s3.S3Storage"
    STORAGES["default"]["OPTIONS"] = {
        "bucket_name": _bucket.hostname,
        "location": _bucket.path.strip("/"),
        "endpoint_url": _query.get("endpoint"),
        "region_name": _query.get("region"),
        "addressing_style": _query.get("addressing"),
        "signature_version": "s3v4",
        **(
            {"access_key": unquote(_bucket.username), "secret_key": unquote(_bucket.password or "")}
            if _bucket.username
            else {}
        ),
    }
    os.environ.setdefault("AWS_REQUEST_CHECKSUM_CALCULATION", "when_required")  # other stores refuse the newer kind

CELERY_BROKER_URL = env("REDIS_URL", "filesystem://localhost")
CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, Any] = {"global_keyprefix": f"aide:{DATABASES['default']['NAME']}:"}
if QUEUE_URL:
    CELERY_BROKER_URL, _queue = "sqs://", {"url": QUEUE_URL}
    CELERY_BROKER_TRANSPORT_OPTIONS = {"predefined_queues": dict.fromkeys(QUEUES, _queue)}
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
elif not env("REDIS_URL"):
    CELERY_BROKER_TRANSPORT = "aide.core.broker:Transport"
    for _folder in ("queue", "control"):
        (HOME / "broker" / _folder).mkdir(parents=True, exist_ok=True)
    CELERY_BROKER_TRANSPORT_OPTIONS = {
        **dict.fromkeys(("data_folder_in", "data_folder_out"), str(HOME / "broker/queue")),
        "control_folder": str(HOME / "broker/control"),
        "polling_interval": 0.05,
    }
CELERY_TASK_IGNORE_RESULT, CELERY_TASK_DEFAULT_QUEUE = True, "default"
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_PREFETCH_MULTIPLIER = 0  # messages carry no work, and a full prefetch stalls a thread pool for seconds
CELERY_WORKER_CANCEL_LONG_RUNNING_TASKS_ON_CONNECTION_LOSS = (
    True  # none is acknowledged late, so it only stills a warning
)
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_WORKER_REDIRECT_STDOUTS = False
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BEAT_SCHEDULE = {"tick": {"task": "aide.tick", "schedule": LEASE_SECONDS / 4, "options": {"expires": 60}}}

SMTP_URL, DEFAULT_FROM_EMAIL = env("SMTP_URL"), env("MAIL_FROM", "aide@localhost")
_smtp = urlsplit(SMTP_URL)
_mailer = {"host": _smtp.hostname or "", "port": _smtp.port, "timeout": 15}
_mailer |= {"username": unquote(_smtp.username or ""), "password": unquote(_smtp.password or "")}
_mailer |= {"use_ssl": True} if _smtp.scheme == "smtps" else {"use_tls": bool(_smtp.username)}
MAILERS = {"default": {"OPTIONS": _mailer}}

AUTH_USER_MODEL = "core.User"
SESSION_COOKIE_NAME, CSRF_COOKIE_NAME = "aide_session", "aide_csrf"

REST_FRAMEWORK = {
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "DEFAULT_AUTHENTICATION_CLASSES": [],
    "EXCEPTION_HANDLER": "aide.api.views.on_error",
    "UNAUTHENTICATED_USER": None,
}
SPECTACULAR_SETTINGS = {"OAS_VERSION": "3.1.0", "SCHEMA_PATH_PREFIX": "/api/", "DISABLE_ERRORS_AND_WARNINGS": True}
UNFOLD = {
    "SITE_TITLE": "Fusion AIDE",
    "SITE_HEADER": "Fusion AIDE",
    "SITE_SYMBOL": "hub",
    "SITE_URL": "/chat/",
    "SITE_FAVICONS": [{"rel": "icon", "href": "/static/aide/icon.svg"}],
    "STYLES": ["/static/aide/console.css"],
    "SHOW_LANGUAGES": True,
    "SIDEBAR": {"navigation": "aide.console.site.navigation"},
    "ENVIRONMENT": "aide.console.site.tenant_label",
}
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"class": "aide.core.logs.Plain", "format": "%(asctime)s %(levelname)s %(name)s: %(message)s"},
        "json": {"class": "aide.core.logs.Json"},
    },
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": env("LOG_FORMAT", "plain")}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {"django": {"level": "WARNING"}, "django.request": {"level": "ERROR"}},
}

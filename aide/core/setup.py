"""What an installation needs before anything else can run."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.core.files import locks
from django.core.management import call_command
from django.core.management.sql import emit_pre_migrate_signal
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.utils.crypto import get_random_string

from aide.core import audit, db
from aide.core.access import acting_as
from aide.core.models import Role, Tenant, User


@contextmanager
def _alone() -> Iterator[None]:
    """Processes that share PostgreSQL may share no folder."""
    if connection.vendor == "postgresql":
        db.query("SELECT pg_advisory_lock(hashtext('aide setup'))", [])
        try:
            yield
        finally:
            db.query("SELECT pg_advisory_unlock(hashtext('aide setup'))", [])
    else:
        with (settings.HOME / "setup.lock").open("w") as lock:
            locks.lock(lock, locks.LOCK_EX)
            yield


def create_schema(migrations: list[tuple[str, str]]) -> None:
    """In an empty database, makes the tables that those migrations would leave, and records them as applied.

    Applying them takes ten times as long: Django remakes every model that a step is related to, and all have a tenant.
    """
    emit_pre_migrate_signal(0, False, connection.alias)
    state, recorder = MigrationLoader(None).project_state(migrations), MigrationRecorder(connection)
    with connection.constraint_checks_disabled(), transaction.atomic():
        with connection.schema_editor() as editor:
            for model in state.apps.get_models():
                if model._meta.can_migrate(connection):
                    editor.create_model(model)
        for app, name in migrations:
            recorder.record_applied(app, name)


def prepare() -> None:
    """Makes the schema, the default tenant and a superuser without a password, where they are missing."""
    with _alone():
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            if not executor.loader.applied_migrations:
                create_schema(list(executor.loader.graph.nodes))
            call_command("createcachetable", verbosity=0)
            call_command("migrate", verbosity=0, skip_checks=True)
        if not User.unscoped.filter(is_superuser=True).exists():
            with transaction.atomic():
                admin = User(tenant=create_tenant(Tenant(key="default")), username="admin", is_superuser=True)
                admin.set_unusable_password()
                admin.save()


def create_tenant(tenant: Tenant) -> Tenant:
    tenant.save()
    tenant.audit_head = audit.head(tenant.pk)[0]
    tenant.save()
    with acting_as(tenant.system()):
        Role.objects.bulk_create(Role(key=key, permissions=granted) for key, granted in Role.READY_MADE.items())
    return tenant


def first_superuser() -> User:
    return User.unscoped.filter(is_superuser=True).earliest("id")


def reset_password(user: User) -> str:
    password = get_random_string(20, "abcdefghjkmnpqrstuvwxyzABCDEFGHJKLMNPQRSTUVWXYZ23456789")
    user.set_password(password)
    user.save()
    user.saved()
    return password


def first_password() -> dict[str, str]:
    """Gives the first superuser a password, if they have none."""
    if (admin := first_superuser()).has_usable_password():
        return {}
    with acting_as(admin.tenant.system()):
        return {"user": admin.username, "password": reset_password(admin)}

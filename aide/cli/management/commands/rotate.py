from typing import Any

from django.apps import apps
from django.db import transaction

from aide.cli import base
from aide.core import audit
from aide.core.models import Plugged, Tenant, TenantModel
from aide.core.secrets import Secret, SecretField
from aide.runs import sealing
from aide.sdk import Failure
from aide.signin import secrets as signin


class Command(base.Command):
    help = "Puts every stored secret and audit log under the present key, so that the old ones can go."
    prints_data = False

    @transaction.atomic
    def act(self, **options: Any) -> None:
        count = 0
        for model in filter(lambda model: issubclass(model, TenantModel), apps.get_models()):
            names = [field.name for field in model._meta.fields if isinstance(field, SecretField)]
            rows: Any = model.unscoped.all()  # type: ignore[attr-defined]
            for row in rows if names or issubclass(model, Plugged) else ():
                changes: Any = {name: getattr(row, name).renewed(row.ref) for name in names if getattr(row, name)}
                if isinstance(row, Plugged) and row.secrets:
                    changes["secrets"] = {
                        n: Secret(stored).renewed(row.ref).stored for n, stored in row.secrets.items()
                    }
                count += rows.filter(pk=row.pk).update(**changes) if changes else 0
        signin.reseal()
        sealing.reseal()
        audit.record("rotate", "keys")
        for tenant in Tenant.objects.all():
            if fault := audit.reseal(tenant):
                raise Failure(f"The audit log of '{tenant.key}' is not whole, so nothing was changed. {fault}")
        self.stdout.write(f"The secrets of {count} objects and the audit logs are under the present key.")

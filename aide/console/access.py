from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth import password_validation, update_session_auth_hash
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from aide.console.base import Admin, DefinitionAdmin, TokenAdmin, checkboxes
from aide.console.forms import password
from aide.console.site import site
from aide.core import audit, setup
from aide.core.access import current
from aide.core.models import Grant, Group, Role, Tenant, User, UserToken
from aide.core.models.people import PERMISSIONS
from aide.governance import privacy


class UserForm(forms.ModelForm):
    new_password = forms.CharField(
        required=False,
        strip=False,
        validators=[password_validation.validate_password],
        widget=password(),
        help_text="Leave empty to keep it as it is.",
    )

    def clean(self) -> Any:
        given = super().clean() or {}
        if current().owner == f"user:{self.instance.pk}" and False in (
            given.get("is_active"),
            given.get("is_superuser"),
        ):
            raise forms.ValidationError("You cannot deactivate or demote yourself.")
        return given


@admin.register(User, site=site)
class Users(Admin):
    form, actions = UserForm, ["erase"]
    list_display = ("username", "name", "email", "is_active", "is_superuser", "last_login")
    search_fields = ("username", "name", "email")

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        return not lookup.startswith("password") and super().lookup_allowed(lookup, value, request)

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        fields = ["username", "name", "email", "new_password", "roles", "groups", "cost_centre"]
        fields += ["department", "language", "style", "attributes", "service", "is_active"]
        if obj and not self.may("change", obj):
            fields.remove("new_password")
        return [*fields, "is_superuser"] if current().superuser else fields

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {"roles": Role.objects.filter(key="user")}

    def may(self, write: str, obj: Any = None) -> bool:
        if obj and write == "delete" and current().owner == f"user:{obj.pk}":
            return False
        return super().may(write) and (current().superuser or not (obj and obj.is_superuser))

    def save_model(self, request: Any, obj: User, form: UserForm, change: bool) -> None:
        if (typed := form.cleaned_data["new_password"]) or not change:
            obj.set_password(typed or None)
        obj.save()
        update_session_auth_hash(request, obj) if obj == request.user else None

    def delete_model(self, request: HttpRequest, obj: User) -> None:
        privacy.remove(obj)

    @admin.action(description="Erase their conversations, memory and files", permissions=["change"])
    def erase(self, request: HttpRequest, users: Any) -> None:
        for user in users:
            privacy.erase(user.ref) if self.may("change", user) else None


@admin.register(Grant, site=site)
class Grants(DefinitionAdmin):
    about = "Gives people permissions beside their roles, down to a single app or knowledge base."
    list_display = ("key", "gives", "everyone")

    def gives(self, grant: Grant) -> str:
        return ", ".join(grant.permissions)


@admin.register(Group, site=site)
class Groups(DefinitionAdmin):
    about = "People who share roles, apps and documents."
    list_display = ("key", "name")


class RoleForm(forms.ModelForm):
    permissions = forms.MultipleChoiceField(
        choices=[
            (
                name,
                "Everything but other people's conversations" if name == "*" else name.replace(":", " ").capitalize(),
            )
            for name in PERMISSIONS
        ],
        required=False,
        widget=checkboxes(),
        help_text="Whoever may change access can give themselves any role.",
    )

    def clean_permissions(self) -> list[str]:
        """The boxes have an order of their own, which is no change."""
        chosen, stored = self.cleaned_data["permissions"], self.instance.permissions
        return stored if set(chosen) == set(stored) else chosen


@admin.register(Role, site=site)
class Roles(DefinitionAdmin):
    form, list_display = RoleForm, ("key", "grants")

    def grants(self, role: Role) -> str:
        return ", ".join(role.permissions)


@admin.register(UserToken, site=site)
class UserTokens(TokenAdmin):
    about = "With a token, a program uses the API as that user."
    fields = ("user", "name", "permissions", "expires_at")
    list_display = ("__str__", "user", "hint", "expires_at", "created_at")

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        users = User.objects.all() if current().superuser else User.objects.filter(is_superuser=False)
        return super().formfield_for_foreignkey(db_field, request, queryset=users, **kwargs)


@admin.register(Tenant, site=site)
class Tenants(Admin):
    offers, actions, list_display = ("add", "change"), ["switch"], ("key", "name")

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> tuple[str, ...]:
        return ("key",) if obj else ()

    def save_model(self, request: HttpRequest, obj: Tenant, form: Any, change: bool) -> None:
        obj.save(update_fields=["name"]) if change else setup.create_tenant(obj)
        audit.record("change" if change else "create", f"tenant/{obj.key}")

    def get_queryset(self, request: HttpRequest) -> Any:
        return Tenant.objects.all() if current().superuser else Tenant.objects.none()

    def may(self, write: str, obj: Any = None) -> bool:
        return write in self.offers and current().superuser

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.may("change")

    @admin.action(description="Work in the selected tenant", permissions=["change"])
    def switch(self, request: HttpRequest, tenants: Any) -> HttpResponse:
        request.session["tenant"] = tenants[0].pk
        return redirect("admin:index")

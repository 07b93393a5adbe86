"""Identity providers, and bringing people in."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from unfold import widgets
from unfold.decorators import action

from aide.console import access
from aide.console.base import Inline
from aide.console.plugged import PluggedAdmin
from aide.console.site import site
from aide.core import audit
from aide.core.models import User
from aide.sdk import Denied, Failure
from aide.signin import links, totp
from aide.signin.models import GroupMapping, Identity, IdentityProvider
from aide.signin.roster import SHEET, Roster


class Mappings(Inline):
    model, fields = GroupMapping, GroupMapping.FIELDS


@admin.register(IdentityProvider, site=site)
class IdentityProviders(PluggedAdmin):
    about = "Where else people may sign in: OIDC, SAML, Feishu or DingTalk."
    list_display, inlines = ("key", "name", "type_label", "enabled"), [Mappings]
    summary = ("sign_in_page", "callback", "metadata")

    def sign_in_page(self, provider: IdentityProvider) -> str:
        return f"{settings.PUBLIC_URL}{settings.LOGIN_URL}?tenant={provider.tenant.key}"

    def callback(self, provider: IdentityProvider) -> str:
        return provider.address("provider_callback")

    def metadata(self, provider: IdentityProvider) -> str:
        return provider.address("provider_metadata") if provider.type == "saml" else "-"


class Upload(forms.Form):
    file = forms.FileField(
        label=gettext_lazy("CSV file"),
        widget=widgets.UnfoldAdminFileFieldWidget,
        help_text=gettext_lazy("Columns: username, name, email, department, groups, roles, cost centre, active."),
    )


site.unregister(User)


@admin.register(User, site=site)
class People(access.Users):
    actions = [*access.Users.actions, "invite", "reset_totp", "disconnect"]
    actions_list = [*access.Users.actions_list, "import_people"]

    def changeable(self, users: Any) -> list[User]:
        if not all(self.may("change", user) for user in users):
            raise Denied(_("Only a superuser may change a superuser."))
        return list(users)

    @admin.action(description="Invite to choose a password", permissions=["change"])
    def invite(self, request: HttpRequest, users: Any) -> HttpResponse:
        invitations = {user.username: links.invite(user) for user in self.changeable(users)}
        return self.page(request, "people", _("Invitations"), invitations=invitations)

    @admin.action(description="Reset two-step sign-in", permissions=["change"])
    def reset_totp(self, request: HttpRequest, users: Any) -> None:
        for user in self.changeable(users):
            totp.turn_off(user)
        self.message_user(request, _("Two-step sign-in is off for them."))

    @admin.action(description="Disconnect from identity providers", permissions=["change"])
    def disconnect(self, request: HttpRequest, users: Any) -> None:
        for user in self.changeable(users):
            if Identity.objects.filter(user=user).delete()[0]:
                audit.record("disconnect", f"user:{user.pk}")
        self.message_user(request, _("They are connected to no provider."))

    @action(description=gettext_lazy("Import people"), url_path="import", permissions=["change"], icon="upload")
    def import_people(self, request: HttpRequest) -> HttpResponse:
        """Shows what a file would change, and then applies just that."""
        form, shown = Upload(request.POST, request.FILES) if request.FILES else Upload(), dict[str, Any]()
        try:
            if "text" in request.POST:
                roster = Roster(request.POST["text"], invite="invite" in request.POST)
                shown = {"roster": roster, "invitations": roster.invitations}
            elif form.is_valid():
                text = SHEET.text_of(form.cleaned_data["file"].read(SHEET.max_bytes + 1))
                shown = {"roster": Roster(text, dry_run=True), "text": text}
        except Failure as failure:
            shown = {"problems": failure.message.splitlines()}
        return self.page(request, "people", _("Import people"), form=form, **shown)

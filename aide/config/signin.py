"""The settings for signing in."""

SIGNIN_APPS = ["allauth", "allauth.account", "allauth.mfa", "aide.signin"]
SIGNIN_MIDDLEWARE = ["allauth.account.middleware.AccountMiddleware"]
AUTHENTICATION_BACKENDS = ["aide.core.auth.Backend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"} for name in ("MinimumLength", "CommonPassword")
]
LOGIN_URL, LOGIN_REDIRECT_URL, LOGOUT_REDIRECT_URL = "/login/", "/", "/login/"

# Failed attempts and used codes, shared by every process.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "signin_cache",
        "OPTIONS": {"CULL_FREQUENCY": 10**12},  # culls only what has expired, so that a flood lifts no lockout
    }
}
ACCOUNT_ADAPTER = "aide.signin.attempts.Adapter"
ACCOUNT_RATE_LIMITS = {"login_failed": "5/15m/key"}  # not by address: behind a proxy everybody has the same one
MFA_ADAPTER = "aide.signin.secrets.Adapter"
MFA_TOTP_ISSUER, MFA_TOTP_TOLERANCE = "Fusion AIDE", 1

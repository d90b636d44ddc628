"""An obstacle detector, as a plug-in that casts rays and has a field of varying length."""

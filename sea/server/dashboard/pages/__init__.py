"""The pages of the dashboard, one file each, with the forms that they send."""

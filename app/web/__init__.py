"""The dashboard, the advertisers' page and the widget."""

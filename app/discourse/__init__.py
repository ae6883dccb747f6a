"""Follow a Discourse site: through its API, its webhooks and its identity provider."""

"""Ask a model. Start at `client.ask`. Each provider's file maps a request and a reply."""

"""Have a model or an agent write plants, and keep the proven ones."""

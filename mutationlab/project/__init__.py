"""The user's tree, which is only ever read: its files, languages and history."""

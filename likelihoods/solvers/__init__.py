"""The maximisers: structured Newton, and the bridge to general optimisers."""

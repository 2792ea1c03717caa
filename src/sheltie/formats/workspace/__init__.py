"""pyhf workspaces with their patches, read and written without pyhf."""

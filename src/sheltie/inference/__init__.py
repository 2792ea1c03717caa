"""Test statistics, asymptotics, toys and limits. Nothing here touches a file."""

"""What rtstf leaves on disk: sources, reports, RTTM and profiles, each whole or absent."""

"""From the API's JSON to slim records. Each module declares only the fields that it keeps."""

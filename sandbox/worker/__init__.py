"""The program inside the sandbox. It needs only the standard library, and is sent as source at each start."""

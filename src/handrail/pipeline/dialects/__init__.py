"""Other agents' names, arguments and units for our tools. A call is put into ours before it is judged."""

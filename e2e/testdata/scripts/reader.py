def read(path):
    try:
        with open(path) as f:
            return {"content": [{"type": "text", "text": f.read()}]}
    except OSError as error:
        return {"content": [{"type": "text", "text": str(error)}], "isError": True}

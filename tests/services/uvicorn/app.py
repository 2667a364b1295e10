from fastapi import FastAPI

app = FastAPI()


@app.get("/")
def square(n: int = 7):
    return {"square": n * n}

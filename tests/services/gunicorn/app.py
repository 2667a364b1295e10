from flask import Flask
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression

app = Flask(__name__)
iris = load_iris()
model = LogisticRegression(max_iter=500).fit(iris.data, iris.target)


@app.get("/")
def classify():
    return {"species": str(iris.target_names[model.predict([[5.1, 3.5, 1.4, 0.2]])[0]])}

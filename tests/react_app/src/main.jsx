import { lazy, Suspense } from "react";
import { createRoot } from "react-dom/client";
import logo from "./logo.svg";
import "./main.css";

const Fleet = lazy(() => import("./Fleet.jsx"));
const Boat = lazy(() => import("./Boat.jsx"));
const number = location.pathname.match(/^\/boats\/(\d+)$/)?.[1];

fetch("/counter/visit").catch(() => {}); // robots.txt disallows it

createRoot(document.getElementById("root")).render(
  <>
    <header>
      <img src={logo} alt="" width="40" height="40" />
      <a href="/">Harbour</a>
    </header>
    <Suspense fallback="Loading">{number ? <Boat number={Number(number)} /> : <Fleet />}</Suspense>
  </>,
);

"""The part of the browser that the frontend uses. One Element type stands for all elements."""

from collections.abc import Awaitable, Iterator
from typing import Any, Literal, Protocol

class Null:
    """JavaScript's null. It is false, but it is not None."""

    def __bool__(self) -> Literal[False]: ...

class EventTarget:
    def addEventListener(self, kind: str, listener: object, options: object = ...) -> None: ...

class Rect:
    top: float
    bottom: float
    left: float
    right: float
    width: float
    height: float

class Style:
    top: str
    left: str
    height: str
    minHeight: str
    color: str
    def getPropertyValue(self, name: str) -> str: ...

class ClassList:
    def add(self, name: str) -> None: ...
    def remove(self, name: str) -> None: ...
    def contains(self, name: str) -> bool: ...
    def toggle(self, name: str, on: bool = ...) -> bool: ...

class Elements(Protocol):
    length: int
    def item(self, index: int) -> Element | Null: ...
    def __iter__(self) -> Iterator[Element]: ...

class File:
    name: str
    type: str
    size: int
    def arrayBuffer(self) -> Awaitable[Any]: ...

class Element(EventTarget):
    id: str
    tagName: str
    className: str
    classList: ClassList
    style: Style
    hidden: bool
    disabled: bool
    checked: bool
    naturalWidth: int
    open: bool
    value: str
    returnValue: str
    name: str
    type: str
    title: str
    placeholder: str
    href: str
    origin: str
    pathname: str
    target: str
    innerHTML: str
    outerHTML: str
    textContent: str
    innerText: str
    isConnected: bool
    content: Element
    children: Elements
    files: list[File]
    parentElement: Element | Null
    firstElementChild: Element | Null
    lastElementChild: Element | Null
    nextElementSibling: Element | Null
    previousElementSibling: Element | Null
    scrollTop: float
    scrollLeft: float
    tabIndex: int
    childNodes: Any
    scrollHeight: float
    clientHeight: float
    clientWidth: float
    offsetHeight: float
    offsetWidth: float
    selectionStart: int
    selectionEnd: int
    width: int
    height: int
    def querySelector(self, selector: str) -> Element | Null: ...
    def querySelectorAll(self, selector: str) -> Elements: ...
    def closest(self, selector: str) -> Element | Null: ...
    def matches(self, selector: str) -> bool: ...
    def contains(self, other: Element) -> bool: ...
    def getAttribute(self, name: str) -> str | Null: ...
    def hasAttribute(self, name: str) -> bool: ...
    def setAttribute(self, name: str, value: str) -> None: ...
    def removeAttribute(self, name: str) -> None: ...
    def toggleAttribute(self, name: str, on: bool) -> bool: ...
    def getBoundingClientRect(self) -> Rect: ...
    def insertAdjacentHTML(self, where: str, html: str) -> None: ...
    def append(self, *nodes: Element | str) -> None: ...
    def prepend(self, *nodes: Element | str) -> None: ...
    def before(self, *nodes: Element) -> None: ...
    def after(self, *nodes: Element) -> None: ...
    def replaceWith(self, *nodes: Element) -> None: ...
    def replaceChildren(self, *nodes: Element | str) -> None: ...
    def isEqualNode(self, other: Element) -> bool: ...
    def normalize(self) -> None: ...
    def cloneNode(self, deep: bool) -> Element: ...
    def remove(self) -> None: ...
    def checkVisibility(self) -> bool: ...
    def focus(self, options: object = ...) -> None: ...
    def blur(self) -> None: ...
    def select(self) -> None: ...
    def click(self) -> None: ...
    def setRangeText(self, text: str, start: int, end: int, mode: str) -> None: ...
    def scrollIntoView(self, options: object) -> None: ...
    def setPointerCapture(self, pointer: int) -> None: ...
    def showModal(self) -> None: ...
    def close(self, result: str = ...) -> None: ...
    def showPopover(self) -> None: ...
    def hidePopover(self) -> None: ...
    def getContext(self, kind: str) -> Any: ...

class Event:
    type: str
    target: Element
    key: str
    keyCode: int
    ctrlKey: bool
    metaKey: bool
    shiftKey: bool
    altKey: bool
    isComposing: bool
    defaultPrevented: bool
    button: int
    buttons: int
    detail: int
    pointerId: int
    pointerType: str
    clientX: float
    clientY: float
    deltaY: float
    deltaMode: int
    data: str
    relatedTarget: Element | Null
    submitter: Element | Null
    clipboardData: Any
    dataTransfer: Any
    def preventDefault(self) -> None: ...
    def stopPropagation(self) -> None: ...

class Document(Element):
    documentElement: Element
    body: Element
    activeElement: Element | Null
    cookie: str
    def getElementById(self, id: str) -> Element | Null: ...
    def createElement(self, tag: str) -> Element: ...
    def createTreeWalker(self, root: Element, show: int) -> Any: ...
    def execCommand(self, name: str, show: bool, value: str) -> bool: ...
    def hasFocus(self) -> bool: ...

class Location:
    origin: str
    pathname: str
    def reload(self) -> None: ...
    def assign(self, url: str) -> None: ...

class History:
    state: str | Null
    scrollRestoration: str
    def pushState(self, state: str, title: str, url: str) -> None: ...
    def replaceState(self, state: str, title: str, url: str) -> None: ...

class Response:
    ok: bool
    body: Any
    status: int
    def text(self) -> Awaitable[str]: ...
    def arrayBuffer(self) -> Awaitable[Any]: ...

document: Document
window: EventTarget
location: Location
history: History
innerWidth: float
innerHeight: float
devicePixelRatio: float

def fetch(url: str, options: object = ...) -> Awaitable[Response]: ...
def requestAnimationFrame(callback: object) -> int: ...
def getComputedStyle(element: Element) -> Style: ...
def getSelection() -> Any: ...
def matchMedia(query: str) -> Any: ...

AbortController: Any
Blob: Any
ClipboardItem: Any
CSS: Any
Date: Any
Highlight: Any
IntersectionObserver: Any
Intl: Any
Notification: Any
Object: Any
Promise: Any
Range: Any
ResizeObserver: Any
WebSocket: Any
indexedDB: Any
localStorage: Any
navigator: Any
Set: Any
performance: Any

import { $ } from "./common.js";

const { token } = $("docs").dataset;
const swagger = SwaggerUIBundle({
  domNode: $("docs"),
  url: "openapi.json",
  validatorUrl: null,
  tryItOutEnabled: true,
  // The browser has the token as a cookie, but the curl commands that the page writes need it too.
  onComplete() {
    if (token) swagger.preauthorizeApiKey("token", token);
  },
});
